#include "grammar/schema_logic.h"

#include <algorithm>

namespace hearth::grammar {
namespace {

// Matching follows all the terms at once, so overlapping branches may not multiply without end.
constexpr size_t kMostOverlaps = 512;
constexpr int kLevels = 3;

void append(Terms& terms, Terms more) { std::ranges::move(more, std::back_inserter(terms)); }

}  // namespace

Terms Logic::expand(std::span<const Schema* const> schemas, Mode mode) {
  Terms terms(1);
  for (const Schema* schema : schemas) terms = narrow(std::move(terms), *schema, mode, 0);
  return terms;
}

Terms Logic::narrow(Terms terms, const Schema& schema, Mode mode, size_t depth) {
  if (depth > 2 * limits::kGrammarDepth) {
    fail("the schema's \"$ref\" at {:.300} forms a cycle, or a chain longer than the limit of {}",
         schema.path, limits::kGrammarDepth);
  }
  const bool has_own_keywords = schema.has_own_keywords();
  for (Term& term : terms) {
    budget_.spend(2 + term.parts.size() / 2);
    term.types &= schema.types;
    if (has_own_keywords && std::ranges::count(term.parts, &schema) == 0) term.parts.push_back(&schema);
  }
  std::erase_if(terms, [](const Term& term) { return term.types == 0; });
  if (terms.empty()) return terms;

  for (const Schema* part : schema.all_of) terms = narrow(std::move(terms), *part, mode, depth + 1);
  if (!schema.any_of.empty()) terms = branch(terms, schema.any_of, mode, depth);
  if (!schema.one_of.empty()) {
    terms =
        mode == Mode::Exact ? exactly_one(terms, schema, depth) : branch(terms, schema.one_of, mode, depth);
  }
  if (schema.excluded != nullptr && mode != Mode::Loose) {
    terms = narrow(std::move(terms), opposite(*schema.excluded), mode, depth + 1);
  }
  if (schema.breaks_other_properties == nullptr) return terms;
  return break_other_properties(terms, *schema.breaks_other_properties, mode, depth);
}

Terms Logic::branch(const Terms& terms, std::span<const Schema* const> branches, Mode mode, size_t depth) {
  Terms result;
  for (const Schema* one : branches) append(result, narrow(terms, *one, mode, depth + 1));
  return result;
}

// Most branches exclude each other anyway. Where two overlap, each is joined with the other's opposite.
Terms Logic::exactly_one(const Terms& terms, const Schema& schema, size_t depth) {
  Terms result;
  for (size_t chosen = 0; chosen < schema.one_of.size(); ++chosen) {
    Terms current = narrow(terms, *schema.one_of[chosen], Mode::Exact, depth + 1);
    for (size_t rival = 0; rival < schema.one_of.size() && !current.empty(); ++rival) {
      if (rival == chosen) continue;
      Terms next;
      for (Term& term : current) {
        const Terms both = narrow({term}, *schema.one_of[rival], Mode::Loose, depth + 1);
        if (std::ranges::none_of(both,
                                 [&](const Term& one) { return is_possible(one, Mode::Loose, kLevels); })) {
          next.push_back(std::move(term));
          continue;
        }
        Terms apart = narrow({term}, opposite(*schema.one_of[rival]), Mode::Exact, depth + 1);
        std::erase_if(apart, [&](const Term& one) { return !is_possible(one, Mode::Pruning, kLevels); });
        append(next, std::move(apart));
        if (next.size() > kMostOverlaps) {
          fail(
              "the schema's \"oneOf\" at {:.300} cannot be enforced: its branches overlap in too many ways; "
              "use anyOf",
              schema.path);
        }
      }
      current = std::move(next);
    }
    append(result, std::move(current));
  }
  return result;
}

// The member that breaks the rule is one of those that the term knows by name.
Terms Logic::break_other_properties(const Terms& terms, const Schema& broken, Mode mode, size_t depth) {
  Terms result;
  for (const Term& term : terms) {
    std::vector<const Schema*> branches;
    for (const std::u32string& name : term.names()) {
      budget_.spend(2);
      std::vector<const Schema*> rules;
      broken.collect_member(name, rules);
      if (rules[0] == broken.other_properties) branches.push_back(with_bad_member(name, rules[0]));
    }
    append(result, branch({term}, branches, mode, depth));
  }
  return result;
}

bool Logic::is_possible(const Term& term, Mode mode, int levels) {
  const auto has_value = [&](const std::vector<const Schema*>& schemas) {
    return levels == 0 || std::ranges::any_of(expand(schemas, mode), [&](const Term& inner) {
             return is_possible(inner, mode, levels - 1);
           });
  };
  const auto has = [&](uint8_t types, Count Schema::*count) {
    return (term.types & types) != 0 && term.count(count).least <= term.count(count).most;
  };
  if ((term.types & (type::kNull | type::kTrue | type::kFalse)) != 0) return true;
  if ((term.types & type::kNumber) != 0 && term.number().allows()) return true;
  if (has(type::kString, &Schema::length) &&
      term.strings(schemas_.grammar, mode != Mode::Loose)->states[0].words > 0) {
    return true;
  }
  if (has(type::kArray, &Schema::item_count) &&
      (term.count(&Schema::item_count).least == 0 || has_value(term.item(0)))) {
    return true;
  }
  if (!has(type::kObject, &Schema::property_count)) return false;
  const std::vector<std::u32string> required = term.required();
  budget_.spend(required.size());
  return std::ranges::all_of(required,
                             [&](const std::u32string& name) { return has_value(term.member(name)); });
}

// Puts off working out the opposite, which lets it be recursive.
const Schema* Logic::excluding(const Schema* schema) {
  const Schema*& known = exclusions_[schema];
  if (known == nullptr) known = schemas_.make({.path = schema->path, .excluded = schema});
  return known;
}

const Schema* Logic::with_bad_member(const std::u32string& name, const Schema* value) {
  const Schema*& known = bad_members_[{name, value}];
  if (known == nullptr) {
    known =
        schemas_.make({.types = type::kObject, .properties = {{name, excluding(value)}}, .required = {name}});
  }
  return known;
}

// A choice among the ways to fail one keyword.
const Schema& Logic::opposite(const Schema& schema) {
  if (const auto known = opposites_.find(&schema); known != opposites_.end()) return *known->second;
  std::vector<const Schema*> ways;
  const auto add = [&](uint8_t types) -> Schema& {
    Schema* way = schemas_.make({schema.path, types});
    ways.push_back(way);
    return *way;
  };
  const auto add_counts = [&](uint8_t types, Count Schema::*which) {
    const Count count = schema.*which;
    if (count.least > 0) (add(types).*which).most = count.least - 1;
    if (count.most != kUnbounded) (add(types).*which).least = count.most + 1;
  };

  add(static_cast<uint8_t>(~schema.types));
  for (const Schema* part : schema.all_of) ways.push_back(excluding(part));
  for (const auto* branches : {&schema.any_of, &schema.one_of}) {
    if (branches->empty()) continue;
    Schema& none = add(schema.types);
    for (const Schema* one : *branches) none.all_of.push_back(excluding(one));
  }
  if (schema.excluded != nullptr) ways.push_back(schema.excluded);

  const NumberRule& number = schema.number;
  if (number.least > -kLargest) add(type::kNumber).number.most = number.least - margin(number.least);
  if (number.most < kLargest) add(type::kNumber).number.least = number.most + margin(number.most);

  add_counts(type::kString, &Schema::length);
  for (const Schema::Language& language : schema.languages) {
    if (!language.is_format) add(type::kString).languages = {{language.automaton, !language.negated}};
  }

  add_counts(type::kArray, &Schema::item_count);
  for (uint32_t index = 0; index <= schema.first_items.size(); ++index) {
    const Schema* item = index < schema.first_items.size() ? schema.first_items[index] : schema.other_items;
    if (item == nullptr) continue;
    budget_.spend(index);
    Schema& way = add(type::kArray);
    way.item_count.least = index + 1;
    way.first_items.resize(index);
    way.first_items.push_back(excluding(item));
  }

  add_counts(type::kObject, &Schema::property_count);
  for (const std::u32string& name : schema.required) {
    add(type::kObject).properties[name] = schemas_.make({.types = 0});
  }
  for (const auto& [name, value] : schema.properties) ways.push_back(with_bad_member(name, value));
  if (schema.other_properties != nullptr) add(type::kObject).breaks_other_properties = &schema;

  return *(opposites_[&schema] = schemas_.make({.path = schema.path, .any_of = std::move(ways)}));
}

}  // namespace hearth::grammar
