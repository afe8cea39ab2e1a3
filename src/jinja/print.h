#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "jinja/heap.h"

// Values as text. What is printed of a request's value is marked as the request's.
namespace hearth::jinja {

// Python's name for the type, for messages.
std::string_view type_name(const Value& value);

Value to_string(Heap& heap, const Value& value);
Value to_repr(Heap& heap, const Value& value);

// The options of Python's json.dumps.
struct JsonStyle {
  bool ascii = false;
  bool sort_keys = false;
  std::optional<Value> indent = {};
  Value comma = Value::trusted(", ");
  Value colon = Value::trusted(": ");
};

Value to_json(Heap& heap, const Value& value, const JsonStyle& style = {});

// `pattern % values`, where `values` is a tuple, a dict or one value.
Value format_percent(Heap& heap, const Value& pattern, const Value& values);
// str.format.
Value format_braces(Heap& heap, const Value& pattern, std::span<const Value> values, const Dict& named);

}  // namespace hearth::jinja
