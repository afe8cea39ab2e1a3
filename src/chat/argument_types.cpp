#include "chat/argument_types.h"

#include "base/error.h"
#include "chat/literal_reader.h"
#include "jinja/json_values.h"

namespace hearth {
namespace {

using jinja::Kind;
using jinja::Value;

enum Type : uint8_t {
  kString = 1,
  kNumber = 2,
  kBoolean = 4,
  kNull = 8,
  kArray = 16,
  kObject = 32,
  kAny = 63
};

uint8_t type_named(const Value& name) {
  constexpr std::pair<std::string_view, Type> kNames[] = {
      {"string", kString}, {"number", kNumber}, {"integer", kNumber}, {"boolean", kBoolean},
      {"null", kNull},     {"array", kArray},   {"object", kObject}};
  for (const auto& [spelling, type] : kNames) {
    if (name.is(Kind::String) && name.text() == spelling) return type;
  }
  return kAny;
}

uint8_t type_of(const Value& value) {
  if (value.is(Kind::Bool)) return kBoolean;
  if (value.is_number()) return kNumber;
  return value.is(Kind::String) ? kString
         : value.is(Kind::List) ? kArray
         : value.is(Kind::Dict) ? kObject
                                : kNull;
}

uint8_t type_of_json(char first) {
  const size_t which = std::string_view("\"tfn[{").find(first);
  constexpr Type kTypes[] = {kString, kBoolean, kBoolean, kNull, kArray, kObject};
  return which == std::string_view::npos ? kNumber : kTypes[which];
}

class SchemaReader {
 public:
  explicit SchemaReader(std::string_view text) : root_(jinja::parse_value(heap_, text, "the schema")) {}

  std::map<std::string, uint8_t> read() {
    std::map<std::string, uint8_t> types;
    add_properties(root_, 0, types);
    return types;
  }

 private:
  static constexpr size_t kMostDepth = 8;  // references may run in circles

  Value member(const Value& object, std::string_view name) {
    const Value* found = object.is(Kind::Dict) ? heap_.find(*object.dict, Value::trusted(name)) : nullptr;
    return found != nullptr ? *found : Value();
  }

  std::span<const Value> items(const Value& schema, std::string_view name) {
    const Value list = member(schema, name);
    if (!list.is(Kind::List)) return {};
    heap_.charge(list.length());
    return list.list->view();
  }

  Value referred(const Value& schema) {
    const Value reference = member(schema, "$ref");
    if (!reference.is(Kind::String) || !reference.text().starts_with("#/")) return {};
    Value target = root_;
    for (std::string_view path = reference.text().substr(1); !path.empty();) {
      const std::string_view step = path.substr(1, path.find('/', 1) - 1);
      target = member(target, step);
      path.remove_prefix(step.size() + 1);
    }
    return target;
  }

  uint8_t types_of(const Value& schema, size_t depth) {
    if (!schema.is(Kind::Dict) || depth > kMostDepth) return kAny;
    const auto any_of = [&](std::string_view name, auto type_of_item) -> uint8_t {
      uint8_t types = 0;
      for (const Value& item : items(schema, name)) types |= type_of_item(item);
      return types == 0 ? uint8_t{kAny} : types;
    };
    const auto nested = [&](const Value& item) { return types_of(item, depth + 1); };
    uint8_t types = type_named(member(schema, "type")) & any_of("type", type_named) &
                    any_of("enum", type_of) & any_of("anyOf", nested) & any_of("oneOf", nested) &
                    nested(referred(schema));
    for (const Value& item : items(schema, "allOf")) types &= nested(item);
    if (const Value constant = member(schema, "const"); constant.defined()) types &= type_of(constant);
    return truthy(member(schema, "nullable")) ? types | kNull : types;
  }

  void add_properties(const Value& schema, size_t depth, std::map<std::string, uint8_t>& types) {
    if (!schema.is(Kind::Dict) || depth > kMostDepth) return;
    if (const Value properties = member(schema, "properties"); properties.is(Kind::Dict)) {
      for (const auto& [name, property] : properties.dict->view())
        types[std::string(name.text())] |= types_of(property, 0);
    }
    add_properties(referred(schema), depth + 1, types);
    for (const char* combination : {"allOf", "anyOf", "oneOf"}) {
      for (const Value& part : items(schema, combination)) add_properties(part, depth + 1, types);
    }
  }

  jinja::Heap heap_{{.most_steps = 10'000'000}};
  Value root_;
};

}  // namespace

ArgumentTypes::ArgumentTypes(std::string_view schema) {
  try {
    if (!schema.empty()) types_ = SchemaReader(schema).read();
  } catch (const Error&) {
    // The reply is still worth having, with each value typed by its looks.
  }
}

uint8_t ArgumentTypes::allowed(const std::string& name) const {
  const auto found = types_.find(name);
  return found == types_.end() ? uint8_t{kAny} : found->second;
}

bool ArgumentTypes::is_always_string(const std::string& name) const { return allowed(name) == kString; }

std::string ArgumentTypes::to_json(const std::string& name, std::string_view text) const {
  const std::optional<std::string> json = LiteralReader::convert(text);
  if (!json) return json_quoted(text);
  const bool fits = (allowed(name) & type_of_json(json->front()) & ~kString) != 0;
  return fits || (allowed(name) & kString) == 0 ? *json : json_quoted(text);
}

}  // namespace hearth
