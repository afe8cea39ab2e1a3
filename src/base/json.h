#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

namespace hearth {

// Objects keep their key order, because it reaches the prompt. Looking a key up is linear.
using Json = nlohmann::ordered_json;

// Parses within the limits on depth and size, in linear time. `source` names the input in errors.
Json parse_json(std::string_view text, std::string_view source);
Json read_json_file(const std::filesystem::path& path);

}  // namespace hearth
