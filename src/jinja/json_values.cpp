#include "jinja/json_values.h"

#include "base/json.h"

namespace hearth::jinja {
namespace {

Value convert(Heap& heap, const Json& json) {
  if (json.is_string()) return heap.copy_text(json.get_ref<const std::string&>(), true);
  if (json.is_boolean()) return Value::boolean(json.get<bool>());
  if (json.is_number_float() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX)) {
    return Value::floating(json.get<double>());
  }
  if (json.is_number()) return Value::number(json.get<int64_t>());
  if (json.is_array()) {
    const Value list = heap.list();
    for (const Json& item : json) heap.append(*list.list, from_json(heap, item));
    return list;
  }
  if (!json.is_object()) return Value::none();
  const Value dict = heap.dict();
  for (const auto& [key, member] : json.get_ref<const Json::object_t&>()) {
    heap.set(*dict.dict, heap.copy_text(key, true), from_json(heap, member));
  }
  return dict;
}

}  // namespace

Value from_json(Heap& heap, const Json& json) { return convert(heap, json).from_request(true); }

Value parse_value(Heap& heap, std::string_view text, std::string_view source) {
  return from_json(heap, parse_json(text, source));
}

}  // namespace hearth::jinja
