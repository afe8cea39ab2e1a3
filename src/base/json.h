#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace hearth {

// Objects keep their key order, because it reaches the prompt. Looking a key up is linear.
using Json = nlohmann::ordered_json;

// Takes the items of one long array or object as they are parsed, which leaves it empty in the result.
struct JsonDrain {
  std::vector<std::string_view> path;                                // the keys that lead to it
  std::function<void(std::string_view key, const Json& item)> take;  // in an array, `key` is empty
};

// Parses within the limits on depth and size, in linear time. `source` names the input in errors.
Json parse_json(std::string_view text, std::string_view source, std::span<const JsonDrain> drains = {});
Json read_json_file(const std::filesystem::path& path);

}  // namespace hearth
