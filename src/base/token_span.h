#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "base/token.h"

namespace hearth {

inline size_t common_prefix(std::span<const Token> first, std::span<const Token> second) {
  return std::ranges::mismatch(first, second).in1 - first.begin();
}

inline std::string_view bytes_of(std::span<const Token> tokens) {
  return {reinterpret_cast<const char*>(tokens.data()), tokens.size_bytes()};
}

}  // namespace hearth
