#include <algorithm>

#include "grammar/compile.h"
#include "grammar/schema_logic.h"
#include "tokenizer/unicode.h"

namespace hearth::grammar {
namespace {

using Kind = Node::Kind;
using Conjunction = std::vector<const Schema*>;

bool is_accepted(int32_t label) { return label != Automaton::kRejects; }

class Compiler {
 public:
  explicit Compiler(Schemas& schemas) : grammar_(schemas.grammar), logic_(schemas) {}

  // The values that meet all the schemas. The node is filled in by finish(), which allows recursion.
  NodeId value(Conjunction schemas) {
    std::ranges::sort(schemas);
    schemas.erase(std::unique(schemas.begin(), schemas.end()), schemas.end());
    const auto [entry, added] = values_.try_emplace(std::move(schemas));
    if (added) {
      entry->second = grammar_.choice({});
      pending_.emplace_back(&entry->first, entry->second);
    }
    return entry->second;
  }

  void finish() {
    while (!pending_.empty()) {
      const auto [schemas, id] = pending_.back();
      pending_.pop_back();
      std::vector<NodeId> branches;
      for (const Term& term : logic_.expand(*schemas)) add_branches(term, branches);
      grammar_.nodes[id].children = std::move(branches);
    }
  }

  void list_parameters(const Conjunction& schemas, Arguments& arguments) {
    const Terms terms = logic_.expand(schemas);
    arguments.has_others =
        terms.size() != 1 || std::ranges::any_of(terms[0].parts, [](const Schema* part) {
          const Schema* others = part->other_properties;
          return !part->pattern_properties.empty() || (others != nullptr && others->types != 0);
        });
    if (terms.size() != 1) return;
    const std::vector<std::u32string> required = terms[0].required();
    for (const std::u32string& name : terms[0].names()) {
      Arguments::Parameter parameter{.name = {}, .required = std::ranges::binary_search(required, name)};
      for (const char32_t character : name) tokenizer::append_character(parameter.name, character);
      std::vector<NodeId> branches;
      for (Term& term : logic_.expand(terms[0].member(name))) {
        if ((term.types & type::kString) != 0) parameter.strings.push_back(text_rule(term));
        term.types &= ~type::kString;
        add_branches(term, branches);
      }
      parameter.json = grammar_.choice(std::move(branches));
      arguments.parameters.push_back(std::move(parameter));
    }
  }

 private:
  TextRule text_rule(const Term& term) {
    const Count length = term.count(&Schema::length);
    return {term.strings(grammar_), length.least, length.most};
  }

  void add_branches(const Term& term, std::vector<NodeId>& branches) {
    const auto has = [&](uint8_t types) { return (term.types & types) != 0; };
    if (has(type::kNull)) branches.push_back(grammar_.literal("null"));
    if (has(type::kTrue)) branches.push_back(grammar_.literal("true"));
    if (has(type::kFalse)) branches.push_back(grammar_.literal("false"));
    if (has(type::kInteger)) branches.push_back(grammar_.number(term.number()));
    if (has(type::kFraction) && !has(type::kInteger)) branches.push_back(fractions(term.number()));
    if (has(type::kString)) branches.push_back(grammar_.text(Kind::String, text_rule(term)));
    if (has(type::kArray)) branches.push_back(array(term));
    if (has(type::kObject)) branches.push_back(object(term));
  }

  // Numbers that must not be integers. Bounds on them are met only if no integer lies within.
  NodeId fractions(const NumberRule& rule) {
    if (rule.is_free()) {
      const char* pattern = R"(^-?(0|[1-9]\d{0,7})\.\d{0,6}[1-9]$)";  // few enough digits to survive rounding
      return grammar_.text(Kind::Text, {grammar_.keep(compile_pattern(pattern, grammar_.budget))});
    }
    return NumberRule{rule.least, rule.most, kOne}.allows() ? grammar_.choice({}) : grammar_.number(rule);
  }

  NodeId array(const Term& term) {
    size_t first_items = 0;
    for (const Schema* part : term.parts) first_items = std::max(first_items, part->first_items.size());
    const Count count = term.count(&Schema::item_count);
    Node node{Kind::Array, {}, count.least, count.most};
    for (size_t index = 0; index <= first_items; ++index) node.children.push_back(value(term.item(index)));
    return grammar_.add(std::move(node));
  }

  NodeId object(const Term& term) {
    const Count count = term.count(&Schema::property_count);
    Node node{Kind::Object, {}, count.least, count.most};
    KeyRule rule{term.names(), {}, {}};
    const Automaton* allowed = allowed_keys(term);
    const std::vector<std::u32string> required = term.required();
    for (const std::u32string& name : rule.names) {
      grammar_.budget.spend(4 + term.parts.size());
      node.children.push_back(is_accepted(allowed->label_of(name)) ? value(term.member(name))
                                                                   : grammar_.choice({}));
      node.required.push_back(std::ranges::binary_search(required, name));
    }
    rule.keys = word_list(rule.names, grammar_.budget);
    const bool is_closed = std::ranges::any_of(term.parts, [](const Schema* part) {
      return part->pattern_properties.empty() && part->other_properties != nullptr &&
             part->other_properties->types == 0;
    });
    if (!is_closed) rule.keys = with_other_keys(term, rule.keys, *allowed, node.children);
    node.required.resize(node.children.size());
    node.rule = grammar_.key_rules.size();
    grammar_.key_rules.push_back(std::move(rule));
    return grammar_.add(std::move(node));
  }

  // Keys without a name of their own get a label for each set of patterns that they match.
  Automaton with_other_keys(const Term& term, const Automaton& names, const Automaton& allowed,
                            std::vector<NodeId>& values) {
    std::vector<const Automaton*> automata = {&names, &allowed};
    for (const Schema* part : term.parts) {
      for (const Schema::PatternProperty& pattern : part->pattern_properties)
        automata.push_back(pattern.keys);
    }
    std::map<Conjunction, int32_t> known;
    const auto label = [&](std::span<const int32_t> labels) {
      if (is_accepted(labels[0]) || !is_accepted(labels[1])) return labels[0];
      Conjunction schemas;
      size_t next = 2;
      for (const Schema* part : term.parts) {
        const size_t before = schemas.size();
        for (const Schema::PatternProperty& pattern : part->pattern_properties) {
          if (is_accepted(labels[next++])) schemas.push_back(pattern.value);
        }
        if (schemas.size() == before && part->other_properties != nullptr)
          schemas.push_back(part->other_properties);
      }
      const auto [entry, added] = known.try_emplace(schemas, values.size());
      if (added) values.push_back(value(std::move(schemas)));
      return entry->second;
    };
    return combine(automata, label, grammar_.budget);
  }

  // What propertyNames leaves.
  const Automaton* allowed_keys(const Term& term) {
    Conjunction schemas;
    for (const Schema* part : term.parts) {
      if (part->property_names != nullptr) schemas.push_back(part->property_names);
    }
    if (schemas.empty()) return grammar_.any_text();
    std::vector<const Automaton*> pairs;  // the texts and the lengths of each way to be a key
    for (const Term& key : logic_.expand(schemas)) {
      const auto [least, most] = key.count(&Schema::length);
      if ((key.types & type::kString) == 0 || least > most) continue;
      const std::string lengths =
          fmt::format("^[^]{{{},{}}}$", least, most == kUnbounded ? "" : std::to_string(most));
      pairs.push_back(key.strings(grammar_));
      pairs.push_back(grammar_.keep(compile_pattern(lengths, grammar_.budget)));
    }
    const auto label = [](std::span<const int32_t> labels) {
      for (size_t index = 0; index < labels.size(); index += 2) {
        if (is_accepted(labels[index]) && is_accepted(labels[index + 1])) return 0;
      }
      return Automaton::kRejects;
    };
    return grammar_.keep(combine(pairs, label, grammar_.budget));
  }

  Grammar& grammar_;
  Logic logic_;
  std::map<Conjunction, NodeId> values_;
  std::vector<std::pair<const Conjunction*, NodeId>> pending_;
};

}  // namespace

NodeId add_json_schema(Grammar& grammar, std::string_view text) {
  Schemas schemas(grammar);
  Compiler compiler(schemas);
  const NodeId root = compiler.value({read_schema(schemas, text, nullptr)});
  compiler.finish();
  return root;
}

Arguments add_arguments(Grammar& grammar, std::string_view schema) {
  Schemas schemas(grammar);
  Compiler compiler(schemas);
  Arguments arguments;
  const Conjunction object = {schemas.make({.types = type::kObject}),
                              read_schema(schemas, schema, &arguments.relaxed)};
  arguments.object = compiler.value(object);
  compiler.list_parameters(object, arguments);
  compiler.finish();
  return arguments;
}

Grammar compile_json_schema(std::string_view text) {
  Grammar grammar;
  if (!grammar.finish(add_json_schema(grammar, text))) {
    fail(
        "no value can be made for the JSON schema: its keywords contradict each other, a required $ref never "
        "ends, or a \"not\" or \"oneOf\" cannot be enforced");
  }
  return grammar;
}

}  // namespace hearth::grammar
