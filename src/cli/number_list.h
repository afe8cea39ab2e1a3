#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hearth {

// The items of a flag that may be repeated and may hold commas.
std::vector<std::string> split_list(const std::vector<std::string>& values);

// The same for numbers of `least` or more, with ranges: "1-4", "0-1024+256", "16-512*2".
std::vector<size_t> number_list(std::string_view flag, const std::vector<std::string>& values,
                                size_t fallback, size_t least = 0);

}  // namespace hearth
