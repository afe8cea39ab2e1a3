#include "grammar/grammar.h"

#include <algorithm>
#include <numeric>

namespace hearth::grammar {
namespace {

using Kind = Node::Kind;

Automaton filtered(Automaton automaton, const std::function<bool(size_t)>& keeps_label) {
  bool changed = false;
  for (Automaton::State& state : automaton.states) {
    if (state.label == Automaton::kRejects || keeps_label(state.label)) continue;
    state.label = Automaton::kRejects;
    changed = true;
  }
  if (changed) automaton.finish();
  return automaton;
}

}  // namespace

bool TextRule::can_finish(uint32_t state, uint32_t length) const {
  if (length > most || least > most) return false;
  const uint32_t missing = least > length ? least - length : 0;
  const uint32_t rest = missing == 0 || shortest.empty()
                            ? automaton->states[state].shortest
                            : shortest[missing * automaton->states.size() + state];
  return rest != kUnbounded && rest <= most - length;
}

Grammar::Grammar() {
  Automaton anything;
  anything.add_state(0);
  for (const Range range : normalized({}, true)) anything.add_edge(range, 0);
  anything.finish();
  keep(std::move(anything));
}

NodeId Grammar::add(Node node) {
  budget.spend(10 + node.children.size() + node.text.size() / 16);
  node.required_count = std::count(node.required.begin(), node.required.end(), true);
  nodes.push_back(std::move(node));
  return nodes.size() - 1;
}

NodeId Grammar::character(const Ranges& ranges) {
  budget.spend(16 + ranges.size());
  Automaton one;
  one.add_state(Automaton::kRejects);
  for (const Range range : ranges) one.add_edge(range, 1);
  one.add_state(0);
  one.finish();
  return text(Kind::Text, {keep(std::move(one))});
}

NodeId Grammar::text(Kind kind, TextRule rule) {
  const Automaton& automaton = *rule.automaton;
  if (rule.least > 0 && &automaton != any_text()) {
    const size_t states = automaton.states.size();
    budget.spend(size_t{rule.least} * (states + automaton.edges.size()) / 4);
    for (const Automaton::State& state : automaton.states) rule.shortest.push_back(state.shortest);
    rule.shortest.resize((size_t{rule.least} + 1) * states, kUnbounded);
    for (size_t at = states; at < rule.shortest.size(); ++at) {
      for (const Automaton::Edge& edge : automaton.edges_of(at % states)) {
        const uint32_t rest = rule.shortest[at - at % states - states + edge.target];
        if (rest != kUnbounded) rule.shortest[at] = std::min(rule.shortest[at], rest + 1);
      }
    }
  }
  text_rules.push_back(std::move(rule));
  return add({.kind = kind, .rule = static_cast<uint32_t>(text_rules.size() - 1)});
}

NodeId Grammar::number(NumberRule rule) {
  number_rules.push_back(rule);
  return add({.kind = Kind::Number, .rule = static_cast<uint32_t>(number_rules.size() - 1)});
}

uint32_t Grammar::most_items(const Node& array) const {
  for (uint32_t index = 0; index < array.children.size(); ++index) {
    if (!nodes[array.children[index]].productive) return std::min(index, array.most);
  }
  return array.most;
}

bool Grammar::is_productive(const Node& node) {
  const auto productive = [&](NodeId child) { return nodes[child].productive; };
  for (size_t index = 0; index < node.required.size(); ++index) {
    if (node.required[index] && !productive(node.children[index])) return false;
  }
  switch (node.kind) {
    case Kind::Choice:
      return std::ranges::any_of(node.children, productive);
    case Kind::Sequence:
      return std::ranges::all_of(node.children, productive);
    case Kind::Repeat:
      return node.least == 0 || productive(node.children[0]);
    case Kind::Text:
    case Kind::String:
      return text_rules[node.rule].can_finish(0, 0);
    case Kind::Number:
      return number_rules[node.rule].allows();
    case Kind::Array:
      return node.least <= most_items(node);
    case Kind::Object: {
      if (std::max(node.least, node.required_count) > node.most) return false;
      if (node.least <= node.required_count) return true;
      const Automaton& keys = key_rules[node.rule].keys;
      budget.spend(keys.states.size());
      const auto has_value = [&](size_t label) { return productive(node.children[label]); };
      return filtered(keys, has_value).states[0].words >= node.least;
    }
    default:
      return true;
  }
}

bool Grammar::is_nullable(const Node& node) const {
  const auto nullable = [&](NodeId child) { return nodes[child].nullable; };
  switch (node.kind) {
    case Kind::Choice:
      return std::ranges::any_of(node.children, nullable);
    case Kind::Sequence:
      return std::ranges::all_of(node.children, nullable);
    case Kind::Repeat:
      return node.least == 0 || nullable(node.children[0]);
    case Kind::Set:
      return node.required_count == 0;
    case Kind::Literal:
      return node.text.empty();
    case Kind::Text:
      return text_rules[node.rule].least == 0 && text_rules[node.rule].automaton->accepts(0);
    default:
      return false;
  }
}

// Finds the least fixed point: a node is looked at again after one of its children has been marked.
void Grammar::mark(bool Node::*flag, const std::function<bool(const Node&)>& holds) {
  std::vector<std::vector<NodeId>> parents(nodes.size());
  for (NodeId id = 0; id < nodes.size(); ++id) {
    for (const NodeId child : nodes[id].children) parents[child].push_back(id);
  }
  std::vector<NodeId> queue(nodes.size());
  std::iota(queue.begin(), queue.end(), 0);
  std::vector<bool> queued(nodes.size(), true);
  for (size_t next = 0; next < queue.size(); ++next) {
    const NodeId id = queue[next];
    queued[id] = false;
    budget.spend(nodes[id].children.size() / 16);
    if (nodes[id].*flag || !holds(nodes[id])) continue;
    nodes[id].*flag = true;
    for (const NodeId parent : parents[id]) {
      if (!queued[parent]) queue.push_back(parent);
      queued[parent] = true;
    }
  }
}

void Grammar::prune(Node& node) {
  if (node.kind == Kind::Array) node.most = most_items(node);
  if (node.kind == Kind::Repeat && nodes[node.children[0]].nullable) node.least = 0;
  if (node.kind != Kind::Object) return;
  KeyRule& rule = key_rules[node.rule];
  rule.keys =
      filtered(std::move(rule.keys), [&](size_t label) { return nodes[node.children[label]].productive; });
  if (node.most != kUnbounded || (node.required_count > 0 && node.children.size() > rule.names.size())) {
    rule.required_keys = filtered(rule.keys, [&](size_t label) { return node.required[label]; });
  }
}

// A depth-first search along the children that can come first.
void Grammar::refuse_left_recursion() const {
  enum class Visit : uint8_t { New, Open, Done };
  std::vector<Visit> visits(nodes.size());
  std::vector<std::pair<NodeId, size_t>> path;
  for (NodeId start = 0; start < nodes.size(); ++start) {
    if (visits[start] == Visit::New) path.emplace_back(start, 0);
    while (!path.empty()) {
      const auto [id, index] = path.back();
      ++path.back().second;
      const Node& node = nodes[id];
      const bool blocked =
          node.kind == Kind::Sequence && index > 0 && !nodes[node.children[index - 1]].nullable;
      if (node.kind > Kind::Set || index == node.children.size() || blocked) {
        visits[id] = Visit::Done;
        path.pop_back();
        continue;
      }
      visits[id] = Visit::Open;
      const NodeId child = node.children[index];
      if (visits[child] == Visit::New) path.emplace_back(child, 0);
      if (visits[child] != Visit::Open) continue;
      while (path.size() > 1 && nodes[path.back().first].text.empty()) path.pop_back();
      fail("the grammar's rule '{:.100}' has left recursion; write it with * or +",
           nodes[path.back().first].text);
    }
  }
}

bool Grammar::finish(NodeId start) {
  root = sequence({start});
  mark(&Node::productive, [&](const Node& node) { return is_productive(node); });
  mark(&Node::nullable, [&](const Node& node) { return node.productive && is_nullable(node); });
  refuse_left_recursion();
  for (Node& node : nodes) prune(node);
  return nodes[root].productive;
}

}  // namespace hearth::grammar
