#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "grammar/grammar.h"

namespace hearth::grammar {

// Kinds of JSON values, a bit each.
namespace type {
constexpr uint8_t kNull = 1, kTrue = 2, kFalse = 4, kInteger = 8, kFraction = 16, kString = 32, kArray = 64;
constexpr uint8_t kObject = 128, kNumber = kInteger | kFraction, kAny = 255;
}  // namespace type

struct Count {
  uint32_t least = 0;
  uint32_t most = kUnbounded;
  bool operator==(const Count&) const = default;
};

// A JSON Schema, with the keywords of all drafts reduced to a few. A null pointer allows everything.
struct Schema {
  struct Language {
    const Automaton* automaton;
    bool negated = false;
    bool is_format = false;  // validators may ignore it, so it never sets two branches apart
  };
  struct PatternProperty {
    const Automaton* keys;
    const Schema* value;
  };

  std::string path = {};
  uint8_t types = type::kAny;

  std::vector<const Schema*> all_of = {};
  std::vector<const Schema*> any_of = {};
  std::vector<const Schema*> one_of = {};
  const Schema* excluded = nullptr;

  NumberRule number = {};

  Count length = {};
  std::vector<Language> languages = {};

  Count item_count = {};
  std::vector<const Schema*> first_items = {};
  const Schema* other_items = nullptr;

  Count property_count = {};
  std::map<std::u32string, const Schema*> properties = {};
  std::vector<std::u32string> required = {};
  std::vector<PatternProperty> pattern_properties = {};
  const Schema* other_properties = nullptr;
  const Schema* property_names = nullptr;
  const Schema* breaks_other_properties = nullptr;  // some member must fail that schema's `other_properties`

  // Whether it has a keyword besides `types` and the four that combine schemas.
  bool has_own_keywords() const;
  // Adds the schemas that the value of this member has to meet.
  void collect_member(const std::u32string& name, std::vector<const Schema*>& into) const;
};

// Owns the schemas of one compilation.
class Schemas {
 public:
  explicit Schemas(Grammar& into) : grammar(into) {}

  Schema* make(Schema schema) {
    grammar.budget.spend(24 + schema.path.size() / 16);
    return &all_.emplace_back(std::move(schema));
  }

  Grammar& grammar;

 private:
  std::deque<Schema> all_;
};

// With `relaxed`, a keyword that cannot be enforced is described there and left out.
const Schema* read_schema(Schemas& schemas, std::string_view text, std::vector<std::string>* relaxed);

// The characters of a valid JSON string, given with its quotes.
std::u32string decode_json_string(std::string_view quoted);

}  // namespace hearth::grammar
