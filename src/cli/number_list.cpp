#include "cli/number_list.h"

#include <charconv>
#include <cstdint>
#include <sstream>

#include "base/error.h"

namespace hearth {

std::vector<std::string> split_list(const std::vector<std::string>& values) {
  std::vector<std::string> items;
  for (const std::string& value : values) {
    std::istringstream stream(value);
    for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  }
  return items;
}

std::vector<size_t> number_list(std::string_view flag, const std::vector<std::string>& values,
                                size_t fallback, size_t least) {
  constexpr size_t kMostNumbers = 10'000;
  std::vector<size_t> numbers;
  for (const std::string& item : split_list(values)) {
    const char* at = item.data();
    const char* end = at + item.size();
    bool valid = true;
    const auto number = [&] {
      uint32_t value = 0;
      const auto parsed = std::from_chars(at, end, value);
      valid = valid && parsed.ec == std::errc();
      at = parsed.ptr;
      return size_t{value};
    };
    const auto skip = [&](char sign) { return at < end && *at == sign && ++at != nullptr; };
    const size_t first = number();
    const size_t last = skip('-') ? number() : first;
    const size_t factor = skip('*') ? number() : 1;
    const size_t step = factor != 1 ? 0 : (skip('+') ? number() : 1);
    if (!valid || at != end || first < least || last < first || first * factor + step <= first) {
      fail("{} takes numbers from {} up, as in 8,16 or 8-64+8 or 8-64*2, not '{}'", flag, least, item);
    }
    for (size_t value = first; value <= last; value = value * factor + step) {
      if (numbers.size() == kMostNumbers) fail("{} lists more than {} numbers", flag, kMostNumbers);
      numbers.push_back(value);
    }
  }
  if (numbers.empty()) numbers.push_back(fallback);
  return numbers;
}

}  // namespace hearth
