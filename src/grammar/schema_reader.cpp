#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "base/json.h"
#include "grammar/scanner.h"
#include "grammar/schema.h"

namespace hearth::grammar {
namespace {

const Json* member(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() ? nullptr : &*found;
}

void expect(bool holds, const char* what) {
  if (!holds) fail("it must be {}", what);
}

const std::string& string_of(const Json& value) {
  expect(value.is_string(), "a string");
  return value.get_ref<const std::string&>();
}

const Json::array_t& array_of(const Json& value) {
  expect(value.is_array(), "an array");
  return value.get_ref<const Json::array_t&>();
}

const Json::object_t& object_of(const Json& value) {
  expect(value.is_object(), "an object");
  return value.get_ref<const Json::object_t&>();
}

Fixed fixed_of(const Json& value, bool round_up) {
  expect(value.is_number(), "a number");
  if (value.is_number_unsigned()) return kOne * value.get<uint64_t>();
  if (value.is_number_integer()) return kOne * value.get<int64_t>();
  char digits[400];  // the shortest that read back as the same double
  const char* end =
      std::to_chars(digits, std::end(digits), value.get<double>(), std::chars_format::fixed).ptr;
  return to_fixed({digits, static_cast<size_t>(end - digits)}, round_up);
}

uint32_t count_of(const Json& value, bool is_maximum) {
  const double count = value.is_number() ? value.get<double>() : -1;
  expect(count >= 0 && count == std::floor(count), "a whole number, 0 or more");
  if (count > limits::kRepeats && !is_maximum) fail("{} is over the limit of {}", count, limits::kRepeats);
  return static_cast<uint32_t>(std::min<double>(count, limits::kRepeats));
}

uint8_t types_of(const Json& value) {
  static const std::map<std::string_view, uint8_t> kTypes = {
      {"null", type::kNull},       {"boolean", type::kTrue | type::kFalse},
      {"integer", type::kInteger}, {"number", type::kNumber},
      {"string", type::kString},   {"array", type::kArray},
      {"object", type::kObject}};
  uint8_t types = 0;
  for (const Json& name : value) {  // a string iterates as itself
    const auto found = kTypes.find(string_of(name));
    expect(found != kTypes.end(), "null, boolean, integer, number, string, array or object");
    types |= found->second;
  }
  return types;
}

// One segment of a JSON pointer in a URI fragment.
std::string unescaped(std::string_view segment) {
  std::string key;
  for (size_t at = 0; at < segment.size(); ++at) {
    const std::string_view rest = segment.substr(at);
    if (rest.starts_with("~0") || rest.starts_with("~1")) {
      key += segment[++at] == '0' ? '~' : '/';
    } else if (rest.size() > 2 && rest[0] == '%' && hex_value(rest[1]) >= 0 && hex_value(rest[2]) >= 0) {
      key += static_cast<char>(hex_value(rest[1]) * 16 + hex_value(rest[2]));
      at += 2;
    } else {
      key += rest[0];
    }
  }
  return key;
}

class Reader {
 public:
  Reader(Schemas& schemas, const Json& root, std::vector<std::string>* relaxed)
      : schemas_(schemas), grammar_(schemas.grammar), root_(root), relaxed_(relaxed) {
    const Json* draft = member(root, "$schema");
    refs_stand_alone_ =
        draft != nullptr && draft->is_string() && string_of(*draft).find("draft-0") != std::string::npos;
  }

  const Schema* read() {
    if (!root_.is_object() && !root_.is_boolean()) fail("the JSON schema must be an object");
    const Schema* root = schedule(root_, "#", &root_, 1);
    while (!pending_.empty()) {
      here_ = pending_.front();
      pending_.pop_front();
      read_keywords();
    }
    return root;
  }

 private:
  struct Place {
    const Json* json = nullptr;
    Schema* schema = nullptr;
    const Json* resource = nullptr;  // the nearest schema around it that has an $id
    size_t depth = 0;
  };

  const Schema* schedule(const Json& json, std::string path, const Json* resource, size_t depth) {
    expect(json.is_object() || json.is_boolean(), "a schema: an object, true or false");
    if (depth > limits::kSchemaDepth)
      fail("the schema nests deeper than the limit of {}", limits::kSchemaDepth);
    if (const auto known = known_.find(&json); known != known_.end()) return known->second;
    Schema* schema = known_[&json] = schemas_.make({std::move(path)});
    const Json* id = member(json, "$id");
    if (id != nullptr && id->is_string() && !string_of(*id).starts_with('#')) resource = &json;
    if (json.is_object()) pending_.push_back({&json, schema, resource, depth});
    if (json.is_boolean() && !json.get<bool>()) schema->types = 0;
    return schema;
  }

  const Schema* child(const Json& json, std::string_view step) {
    return schedule(json, fmt::format("{}/{}", here_.schema->path, step), here_.resource, here_.depth + 1);
  }

  std::vector<const Schema*> children(const Json& list, std::string_view key) {
    std::vector<const Schema*> all;
    for (const Json& item : array_of(list)) all.push_back(child(item, fmt::format("{}/{}", key, all.size())));
    return all;
  }

  // A part of the current schema.
  Schema* part(Schema schema) {
    schema.path = here_.schema->path;
    return schemas_.make(std::move(schema));
  }

  void add_choice(std::vector<const Schema*> branches) {
    const uint8_t types = branches.empty() ? 0 : type::kAny;
    here_.schema->all_of.push_back(part({.types = types, .any_of = std::move(branches)}));
  }

  void read_keywords() {
    const bool only_ref = refs_stand_alone_ && member(*here_.json, "$ref") != nullptr;
    for (const auto& [key, value] : object_of(*here_.json)) {
      if (only_ref && key != "$ref") continue;
      try {
        read_general(key, value);
        read_scalar(key, value);
        read_array(key, value);
        read_object(key, value);
      } catch (const Error& error) {
        const std::string problem = fmt::format("the schema's \"{}\" at {:.300} cannot be enforced: {}", key,
                                                here_.schema->path, error.what());
        if (relaxed_ == nullptr) throw Error(problem);
        relaxed_->push_back(problem);
      }
    }
  }

  void read_general(std::string_view key, const Json& value) {
    Schema& schema = *here_.schema;
    if (key == "type") schema.types = types_of(value);
    if (key == "$ref") schema.all_of.push_back(resolve(string_of(value)));
    if (key == "const") schema.all_of.push_back(constant(value));
    if (key == "enum") read_enum(array_of(value));
    if (key == "allOf") schema.all_of.push_back(part({.all_of = children(value, key)}));
    if (key == "anyOf") add_choice(children(value, key));
    if (key == "oneOf") {
      expect(!array_of(value).empty(), "a list of one schema or more");
      schema.one_of = children(value, key);
    }
    if (key == "not") schema.excluded = child(value, key);
    if (key == "if") read_condition(child(value, key));
    const bool is_unsupported =
        key == "$dynamicRef" || key == "$recursiveRef" || key == "contains" || key == "extends" ||
        key == "disallow" || key == "divisibleBy" ||
        ((key == "unevaluatedProperties" || key == "unevaluatedItems") && value != true) ||
        (key == "uniqueItems" && value != false);
    if (is_unsupported) fail("it is not supported; remove it and check the reply instead");
  }

  void read_scalar(std::string_view key, const Json& value) {
    Schema& schema = *here_.schema;
    // In draft 4, the exclusive keywords are flags on the other two.
    const auto is_set = [&](const char* flag) {
      const Json* found = member(*here_.json, flag);
      return found != nullptr && *found == true;
    };
    if (key == "minimum" || (key == "exclusiveMinimum" && !value.is_boolean())) {
      const Fixed bound = fixed_of(value, true);
      const bool exclusive = key != "minimum" || is_set("exclusiveMinimum");
      schema.number.least = std::max(schema.number.least, exclusive ? bound + margin(bound) : bound);
    }
    if (key == "maximum" || (key == "exclusiveMaximum" && !value.is_boolean())) {
      const Fixed bound = fixed_of(value, false);
      const bool exclusive = key != "maximum" || is_set("exclusiveMaximum");
      schema.number.most = std::min(schema.number.most, exclusive ? bound - margin(bound) : bound);
    }
    if (key == "multipleOf") {
      const Fixed step = fixed_of(value, true);
      expect(step > 0 && step % kOne == 0, "a whole number, 1 or more");
      schema.number.step = step;
    }
    if (key == "minLength") schema.length.least = count_of(value, false);
    if (key == "maxLength") schema.length.most = count_of(value, true);
    if (key == "pattern") schema.languages.push_back({pattern(string_of(value))});
    if (const Automaton* format = key == "format" ? find_format(string_of(value)) : nullptr) {
      schema.languages.push_back({.automaton = format, .is_format = true});
    }
  }

  void read_array(std::string_view key, const Json& value) {
    Schema& schema = *here_.schema;
    if (key == "minItems") schema.item_count.least = count_of(value, false);
    if (key == "maxItems") schema.item_count.most = count_of(value, true);
    if (key == "prefixItems" || (key == "items" && value.is_array())) {
      schema.first_items = children(value, key);
    } else if (key == "items") {
      schema.other_items = child(value, key);
    } else if (key == "additionalItems") {
      const Json* items = member(*here_.json, "items");
      if (items != nullptr && items->is_array()) schema.other_items = child(value, key);
    }
  }

  void read_object(std::string_view key, const Json& value) {
    Schema& schema = *here_.schema;
    if (key == "minProperties") schema.property_count.least = count_of(value, false);
    if (key == "maxProperties") schema.property_count.most = count_of(value, true);
    if (key == "required" && value != false) schema.required = names_of(value);
    if (key == "propertyNames") schema.property_names = child(value, key);
    if (key == "additionalProperties" && !lacks_patterns_[&schema])
      schema.other_properties = child(value, key);
    if (key == "properties") {
      if (value.size() > limits::kSchemaProperties) {
        fail("it has {} members, over the limit of {}", value.size(), limits::kSchemaProperties);
      }
      for (const auto& [name, item] : object_of(value)) {
        schema.properties[decode_utf8(name)] = child(item, "properties/" + name);
      }
    }
    if (key == "patternProperties") {
      // If a pattern is left out, the keys that it matches must not count as additional ones.
      const Schema* others = std::exchange(schema.other_properties, nullptr);
      lacks_patterns_[&schema] = true;
      for (const auto& [keys, item] : object_of(value)) {
        schema.pattern_properties.push_back({pattern(keys), child(item, "patternProperties/" + keys)});
      }
      lacks_patterns_[&schema] = false;
      schema.other_properties = others;
    }
    if (key != "dependencies" && key != "dependentRequired" && key != "dependentSchemas") return;
    for (const auto& [name, item] : object_of(value)) {
      const Schema* then =
          item.is_array() ? part({.required = names_of(item)}) : child(item, fmt::format("{}/{}", key, name));
      add_choice({part({.properties = {{decode_utf8(name), part({.types = 0})}}}),
                  part({.types = type::kObject, .all_of = {then}, .required = {decode_utf8(name)}})});
    }
  }

  static std::vector<std::u32string> names_of(const Json& list) {
    std::vector<std::u32string> names;
    for (const Json& name : array_of(list)) names.push_back(decode_utf8(string_of(name)));
    return names;
  }

  void read_condition(const Schema* condition) {
    Schema* met = part({.all_of = {condition}});
    Schema* missed = part({.excluded = condition});
    if (const Json* then = member(*here_.json, "then")) met->all_of.push_back(child(*then, "then"));
    if (const Json* other = member(*here_.json, "else")) missed->all_of.push_back(child(*other, "else"));
    add_choice({met, missed});
  }

  const Automaton* pattern(const std::string& text) {
    const Automaton*& automaton = patterns_[text];
    if (automaton == nullptr) automaton = grammar_.keep(compile_pattern(text, grammar_.budget));
    return automaton;
  }

  const Schema* strings(std::vector<std::u32string> words) {
    std::ranges::sort(words);
    words.erase(std::unique(words.begin(), words.end()), words.end());
    return part({.types = type::kString, .languages = {{grammar_.keep(word_list(words, grammar_.budget))}}});
  }

  void read_enum(const Json::array_t& values) {
    if (values.size() > limits::kEnumValues) {
      fail("it has {} values, over the limit of {}", values.size(), limits::kEnumValues);
    }
    std::vector<const Schema*> branches;
    std::vector<std::u32string> words;
    for (const Json& value : values) {
      if (value.is_string()) {
        words.push_back(decode_utf8(string_of(value)));
      } else {
        branches.push_back(constant(value));
      }
    }
    if (!words.empty()) branches.push_back(strings(std::move(words)));
    add_choice(std::move(branches));
  }

  const Schema* constant(const Json& value) {
    if (value.is_string()) return strings({decode_utf8(string_of(value))});
    if (value.is_null()) return part({.types = type::kNull});
    if (value.is_boolean()) return part({.types = value.get<bool>() ? type::kTrue : type::kFalse});
    if (value.is_number()) {
      const NumberRule only{fixed_of(value, true), fixed_of(value, false)};
      expect(only.allows(), "below 1e20, with at most 18 decimals");
      return part({.types = value.is_number_float() ? type::kNumber : type::kInteger, .number = only});
    }
    if (value.is_array()) {
      const auto size = static_cast<uint32_t>(value.size());
      Schema* array = part({.types = type::kArray, .item_count = {size, size}});
      for (const Json& item : value) array->first_items.push_back(constant(item));
      return array;
    }
    Schema* object = part({.types = type::kObject, .other_properties = part({.types = 0})});
    for (const auto& [name, item] : object_of(value)) {
      object->required.push_back(decode_utf8(name));
      object->properties[object->required.back()] = constant(item);
    }
    return object;
  }

  const Schema* resolve(std::string_view reference) {
    const size_t hash = std::min(reference.find('#'), reference.size());
    const std::string_view fragment = reference.substr(std::min(hash + 1, reference.size()));
    const bool is_anchor = !fragment.empty() && fragment[0] != '/';
    for (const Json* resource : {hash == 0 ? here_.resource : named(reference.substr(0, hash)), &root_}) {
      if (resource == nullptr) break;
      const Json* target = is_anchor ? named(reference.substr(hash)) : follow(resource, fragment);
      if (target != nullptr) return schedule(*target, std::string(reference), resource, 1);
    }
    fail("'{:.200}' is not in the schema, and nothing is fetched", reference);
  }

  const Json* follow(const Json* json, std::string_view pointer) {
    while (json != nullptr && !pointer.empty()) {
      const size_t end = std::min(pointer.find('/', 1), pointer.size());
      auto& index = members_[json];
      if (index.empty() && json->is_structured()) {
        for (const auto& item : json->items()) index[item.key()] = &item.value();
      }
      json = index[unescaped(pointer.substr(1, end - 1))];
      pointer.remove_prefix(end);
    }
    return json;
  }

  // The schema that has this $id, or "#" and this $anchor.
  const Json* named(std::string_view name) {
    if (names_.empty()) index_names(root_);
    return names_[std::string(name)];
  }

  void index_names(const Json& json) {
    for (const char* key : {"$id", "id", "$anchor"}) {
      const Json* id = member(json, key);
      if (id == nullptr || !id->is_string()) continue;
      std::string name = (std::string_view(key) == "$anchor" ? "#" : "") + string_of(*id);
      if (name.ends_with('#')) name.pop_back();
      names_.emplace(name, &json);
      names_.emplace(name.substr(name.rfind('/') + 1), &json);
    }
    if (!json.is_structured()) return;
    for (const Json& item : json) index_names(item);
  }

  using Index = std::unordered_map<std::string, const Json*>;

  Schemas& schemas_;
  Grammar& grammar_;
  const Json& root_;
  std::vector<std::string>* relaxed_;
  bool refs_stand_alone_ = false;  // up to draft 7, the keywords beside a $ref do not count
  Place here_;
  std::deque<Place> pending_;
  std::unordered_map<const Json*, Schema*> known_;
  std::unordered_map<const Schema*, bool> lacks_patterns_;
  std::unordered_map<std::string, const Automaton*> patterns_;
  std::unordered_map<const Json*, Index> members_;
  Index names_;
};

}  // namespace

const Schema* read_schema(Schemas& schemas, std::string_view text, std::vector<std::string>* relaxed) {
  if (text.size() > limits::kGrammarBytes) {
    fail("the JSON schema has {} bytes, over the limit of {}", text.size(), limits::kGrammarBytes);
  }
  const Json root = parse_json(text, "the schema");
  return Reader(schemas, root, relaxed).read();
}

std::u32string decode_json_string(std::string_view quoted) {
  return decode_utf8(string_of(parse_json(quoted, "a key")));
}

}  // namespace hearth::grammar
