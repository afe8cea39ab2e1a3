#pragma once

#include <unordered_map>

#include "grammar/schema.h"

namespace hearth::grammar {

// The values of some types that meet the own keywords of all the `parts`.
struct Term {
  uint8_t types = type::kAny;
  std::vector<const Schema*> parts = {};

  NumberRule number() const;
  Count count(Count Schema::*which) const;
  std::vector<const Schema*> item(size_t index) const;
  std::vector<const Schema*> member(const std::u32string& name) const;
  // Both are sorted. The names include the required ones.
  std::vector<std::u32string> required() const;
  std::vector<std::u32string> names() const;
  const Automaton* strings(Grammar& grammar, bool with_formats = true) const;
};
using Terms = std::vector<Term>;

// Multiplies out allOf, anyOf, oneOf and not. Where the opposite of a keyword cannot be written down, the
// result allows fewer values than the schema, and never more.
class Logic {
 public:
  explicit Logic(Schemas& schemas) : schemas_(schemas), budget_(schemas.grammar.budget) {}

  // The ways to meet all the `schemas`.
  Terms expand(std::span<const Schema* const> schemas) { return expand(schemas, Mode::Exact); }

 private:
  enum class Mode : uint8_t {
    Exact,
    Pruning,  // oneOf counts as anyOf
    Loose,    // and what is excluded is ignored, so no valid value is lost
  };

  Terms expand(std::span<const Schema* const> schemas, Mode mode);
  Terms narrow(Terms terms, const Schema& schema, Mode mode, size_t depth);
  Terms branch(const Terms& terms, std::span<const Schema* const> branches, Mode mode, size_t depth);
  Terms exactly_one(const Terms& terms, const Schema& schema, size_t depth);
  Terms break_other_properties(const Terms& terms, const Schema& broken, Mode mode, size_t depth);
  // False only if no value can meet the term, as seen `levels` deep into objects and arrays.
  bool is_possible(const Term& term, Mode mode, int levels);
  const Schema& opposite(const Schema& schema);
  const Schema* excluding(const Schema* schema);
  const Schema* with_bad_member(const std::u32string& name, const Schema* value);

  Schemas& schemas_;
  Budget& budget_;
  std::unordered_map<const Schema*, const Schema*> opposites_;
  std::unordered_map<const Schema*, const Schema*> exclusions_;
  std::map<std::pair<std::u32string, const Schema*>, const Schema*> bad_members_;
};

}  // namespace hearth::grammar
