#include "grammar/machine.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace hearth::grammar {
namespace {

using Kind = Node::Kind;

// How far down two stacks are searched for frames to share.
constexpr size_t kMergeDepth = 64;

}  // namespace

Machine::Machine(const Grammar& grammar, uint32_t most_detours)
    : grammar_(&grammar), most_detours_(most_detours), slots_(1024) {
  frames_ = {{}, {.count = 1}};  // kDead and kComplete
  expanded_.resize(frames_.size());
  visits_.resize(frames_.size());
}

State Machine::intern(const Frame& frame) {
  if (++work_ > limits::kGrammarBranches) {
    fail("the grammar is too ambiguous: one token takes more than the limit of {} steps",
         limits::kGrammarBranches);
  }
  const auto slot_of = [&](const Frame& wanted) -> State& {
    uint64_t hash = 0;
    for (const uint64_t word : std::bit_cast<std::array<uint64_t, 4>>(wanted)) {
      hash = (std::rotl(hash, 29) ^ word) * 0x9E3779B97F4A7C15;
    }
    for (size_t at = hash >> (64 - std::countr_zero(slots_.size()));; ++at) {
      State& slot = slots_[at & (slots_.size() - 1)];
      if (slot == kDead || frames_[slot] == wanted) return slot;
    }
  };
  State& slot = slot_of(frame);
  if (slot != kDead) return slot;
  slot = frames_.size();
  frames_.push_back(frame);
  expanded_.push_back(kDead);
  visits_.push_back(0);
  if (frames_.size() * 2 > slots_.size()) {
    slots_.assign(slots_.size() * 4, kDead);
    for (State id = kComplete + 1; id < frames_.size(); ++id) slot_of(frames_[id]) = id;
  }
  return frames_.size() - 1;
}

// Frames that differ only in their parents become one, or else ambiguity would double the stacks at each
// level of nesting.
State Machine::unite(std::vector<State>& frames, size_t depth) {
  if (frames.size() == 1) return frames[0];
  work_ += frames.size();
  const auto compare = [&](State one, State other) {
    return std::memcmp(&frames_[one], &frames_[other], offsetof(Frame, parent));
  };
  std::ranges::sort(frames, [&](State one, State other) {
    const int order = compare(one, other);
    return order < 0 || (order == 0 && one < other);
  });
  frames.erase(std::unique(frames.begin(), frames.end()), frames.end());
  State all = kDead;
  for (size_t begin = 0, end = 0; begin < frames.size(); begin = end) {
    State id = frames[end++];
    while (depth < kMergeDepth && end < frames.size() && compare(id, frames[end]) == 0) ++end;
    if (end - begin > 1) {
      std::vector<State> parents;
      for (size_t at = begin; at < end; ++at) {
        for_each(frames_[frames[at]].parent, [&](State parent) { parents.push_back(parent); });
      }
      Frame merged = frames_[id];
      merged.parent = unite(parents, depth + 1);
      id = intern(merged);
    }
    all = all == kDead ? id : intern({.node = kUnion, .state = id, .parent = all});
  }
  return all;
}

State Machine::expand(State frame) {
  if (expanded_[frame] == kDead) {
    const State state = expand_all({&frame, 1});
    expanded_[frame] = state;
  }
  return expanded_[frame];
}

// Goes into and out of nodes until each stack waits for a byte.
State Machine::expand_all(std::span<const State> frames) {
  ++visit_;
  leaves_.clear();
  pending_.assign(frames.begin(), frames.end());
  while (!pending_.empty()) {
    const State id = pending_.back();
    pending_.pop_back();
    if (std::exchange(visits_[id], visit_) != visit_) expand_one(id);
  }
  return unite(leaves_, 0);
}

void Machine::enter(NodeId node, State parent) {
  if (grammar_->nodes[node].productive) pending_.push_back(intern({.node = node, .parent = parent}));
}

// A fresh frame never leaves its node: its parent steps over a node that may be empty. So a loop always reads
// something.
void Machine::expand_one(State id) {
  const Frame frame = frames_[id];
  if (frame.node == kUnion) return for_each(id, [&](State member) { pending_.push_back(member); });
  if (frame.node >= kOuter) return leaves_.push_back(id);
  const Node& node = grammar_->nodes[frame.node];
  Frame resumed = frame;
  resumed.phase = Phase::Inside;
  bool may_end = false;
  switch (node.kind) {
    case Kind::Choice:
      for (const NodeId child : node.children) enter(child, frame.parent);
      break;
    case Kind::Sequence:
      for (may_end = true; may_end && resumed.count < node.children.size();) {
        const NodeId child = node.children[resumed.count++];
        enter(child, resumed.count == node.children.size() ? frame.parent : intern(resumed));
        may_end = grammar_->nodes[child].nullable;
      }
      break;
    case Kind::Repeat:
      may_end = frame.count >= node.least;
      if (!may_end || node.most != kUnbounded) ++resumed.count;
      if (frame.count < node.most)
        enter(node.children[0], resumed.count == node.most ? frame.parent : intern(resumed));
      break;
    case Kind::Set:
      may_end = used_[frame.used].required_words == node.required_count;
      for (char32_t index = 0; index < node.children.size(); ++index) {
        if (used_.child(frame.used, index) != 0) continue;
        resumed.used = with_key(frame.used, frame.node, index, {&index, 1});
        if (frame.used == 0 || grammar_->nodes[node.rule].nullable) {
          enter(node.children[index], intern(resumed));
        } else if (grammar_->nodes[node.children[index]].productive) {
          enter(node.rule, intern({.node = node.children[index], .parent = intern(resumed)}));
        }
      }
      break;
    default:
      if (node.kind != Kind::Literal || !node.text.empty()) leaves_.push_back(id);
  }
  if (may_end && frame.phase != Phase::Fresh) pending_.push_back(frame.parent);
}

uint32_t Machine::with_key(uint32_t used, NodeId node, uint32_t label, std::u32string_view key) {
  uint32_t& known = with_key_[{used, node, label}];
  if (known == 0) known = used_.with(used, key, grammar_->nodes[node].required[label]);
  return known;
}

void Machine::advance(State id, uint8_t byte) {
  Frame frame = frames_[id];
  if (frame.node == kOuter) return;
  if (frame.node == kGap) return advance_gap(frame, byte);
  const Node& node = grammar_->nodes[frame.node];
  switch (node.kind) {
    case Kind::Literal:
      if (static_cast<uint8_t>(node.text[frame.count++]) != byte) return;
      return frame.count == node.text.size() ? next_.push_back(frame.parent) : emit(frame);
    case Kind::Text:
    case Kind::String:
      return advance_text(frame, byte);
    case Kind::Number:
      return advance_number(frame, byte);
    case Kind::Array:
      return advance_array(frame, byte);
    case Kind::Object:
      return advance_object(frame, byte);
    default:
      return;
  }
}

State Machine::step(State state, uint8_t byte) {
  next_.clear();
  for_each(state, [&](State id) { advance(id, byte); });
  if (next_.empty()) return kDead;
  return next_.size() == 1 ? expand(next_[0]) : expand_all(next_);
}

State Machine::start(NodeId sequence) {
  return expand(intern({.node = sequence, .phase = Phase::Inside, .parent = kComplete}));
}

State Machine::read(State state, std::string_view text) {
  text_ = text;
  work_ = 0;
  return step(state, text.back());
}

State Machine::peek(State state, char byte) {
  text_ = {};
  return step(state, byte);
}

State Machine::read_marker(State state, Token token) {
  work_ = 0;
  next_.clear();
  for_each(state, [&](State id) {
    if (frames_[id].node >= kOuter) return;
    const Node& node = grammar_->nodes[frames_[id].node];
    if (node.kind == Kind::Marker && static_cast<Token>(node.rule) == token)
      next_.push_back(frames_[id].parent);
  });
  return next_.empty() ? kDead : expand_all(next_);
}

std::vector<Token> Machine::markers(State state) const {
  std::vector<Token> tokens;
  for_each(state, [&](State id) {
    if (frames_[id].node >= kOuter) return;
    const Node& node = grammar_->nodes[frames_[id].node];
    if (node.kind == Kind::Marker) tokens.push_back(static_cast<Token>(node.rule));
  });
  return tokens;
}

bool Machine::is_complete(State state) const {
  bool complete = false;
  for_each(state, [&](State id) { complete |= id == kComplete; });
  return complete;
}

}  // namespace hearth::grammar
