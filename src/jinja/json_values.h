#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "jinja/heap.h"

// JSON as template values. All of it counts as a request's.
namespace hearth::jinja {

Value from_json(Heap& heap, const nlohmann::ordered_json& json);
// `source` names the text in errors.
Value parse_value(Heap& heap, std::string_view text, std::string_view source);

}  // namespace hearth::jinja
