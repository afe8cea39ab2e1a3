#include <algorithm>

#include "grammar/schema_logic.h"

namespace hearth::grammar {
namespace {

std::vector<std::u32string> sorted(std::vector<std::u32string> names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Fixed common_multiple(Fixed one, Fixed other) {
  Fixed divisor = one;
  for (Fixed rest = other; rest != 0;) divisor = std::exchange(rest, divisor % rest);
  return one / divisor > kLargest / other ? kLargest : one / divisor * other;
}

}  // namespace

bool Schema::has_own_keywords() const {
  return !number.is_free() || length != Count() || !languages.empty() || item_count != Count() ||
         !first_items.empty() || other_items != nullptr || property_count != Count() || !properties.empty() ||
         !required.empty() || !pattern_properties.empty() || other_properties != nullptr ||
         property_names != nullptr;
}

void Schema::collect_member(const std::u32string& name, std::vector<const Schema*>& into) const {
  const size_t before = into.size();
  if (const auto found = properties.find(name); found != properties.end()) into.push_back(found->second);
  for (const auto& [keys, value] : pattern_properties) {
    if (keys->label_of(name) != Automaton::kRejects) into.push_back(value);
  }
  if (into.size() == before && other_properties != nullptr) into.push_back(other_properties);
}

NumberRule Term::number() const {
  NumberRule rule{.integer = (types & type::kFraction) == 0};
  if (rule.integer) rule.step = kOne;
  for (const Schema* part : parts) {
    rule.least = std::max(rule.least, part->number.least);
    rule.most = std::min(rule.most, part->number.most);
    if (part->number.step != 1) rule.step = common_multiple(rule.step, part->number.step);
  }
  return rule;
}

Count Term::count(Count Schema::*which) const {
  Count count;
  for (const Schema* part : parts) {
    count = {std::max(count.least, (part->*which).least), std::min(count.most, (part->*which).most)};
  }
  return count;
}

std::vector<const Schema*> Term::item(size_t index) const {
  std::vector<const Schema*> schemas;
  for (const Schema* part : parts) {
    const Schema* schema = index < part->first_items.size() ? part->first_items[index] : part->other_items;
    if (schema != nullptr) schemas.push_back(schema);
  }
  return schemas;
}

std::vector<const Schema*> Term::member(const std::u32string& name) const {
  std::vector<const Schema*> schemas;
  for (const Schema* part : parts) part->collect_member(name, schemas);
  return schemas;
}

std::vector<std::u32string> Term::required() const {
  std::vector<std::u32string> all;
  for (const Schema* part : parts) all.insert(all.end(), part->required.begin(), part->required.end());
  return sorted(std::move(all));
}

std::vector<std::u32string> Term::names() const {
  std::vector<std::u32string> all = required();
  for (const Schema* part : parts) {
    for (const auto& property : part->properties) all.push_back(property.first);
  }
  return sorted(std::move(all));
}

const Automaton* Term::strings(Grammar& grammar, bool with_formats) const {
  std::vector<const Automaton*> automata;
  std::vector<bool> negated;
  for (const Schema* part : parts) {
    for (const Schema::Language& language : part->languages) {
      if (language.is_format && !with_formats) continue;
      automata.push_back(language.automaton);
      negated.push_back(language.negated);
    }
  }
  if (automata.empty()) return grammar.any_text();
  if (automata.size() == 1 && !negated[0]) return automata[0];
  const auto label = [&](std::span<const int32_t> labels) {
    for (size_t index = 0; index < labels.size(); ++index) {
      if ((labels[index] == Automaton::kRejects) != negated[index]) return Automaton::kRejects;
    }
    return 0;
  };
  return grammar.keep(combine(automata, label, grammar.budget));
}

}  // namespace hearth::grammar
