#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "grammar/automaton.h"

namespace hearth::grammar {

inline int hex_value(char32_t character) {
  if (character >= '0' && character <= '9') return static_cast<int>(character - '0');
  const char32_t lower = character | 0x20;
  return lower >= 'a' && lower <= 'f' ? static_cast<int>(lower - 'a' + 10) : -1;
}

// A position in a pattern or a GBNF text, and the syntax that the two share.
struct Scanner {
  struct Bounds {
    uint32_t least;
    uint32_t most;
  };

  std::u32string text;
  size_t at = 0;

  bool ended() const { return at == text.size(); }
  char32_t peek(size_t ahead = 0) const { return at + ahead < text.size() ? text[at + ahead] : 0; }

  bool take(std::u32string_view wanted) {
    const bool found = std::u32string_view(text).substr(at).starts_with(wanted);
    if (found) at += wanted.size();
    return found;
  }

  std::optional<char32_t> take_hex(size_t digits) {
    char32_t value = 0;
    for (size_t digit = 0; digit < digits; ++digit) {
      if (hex_value(peek(digit)) < 0) return {};
      value = value * 16 + hex_value(peek(digit));
    }
    at += digits;
    return value;
  }

  // *, +, ?, {n}, {n,}, {,m} or {n,m}.
  std::optional<Bounds> take_quantifier() {
    if (take(U"*")) return Bounds{0, kUnbounded};
    if (take(U"+")) return Bounds{1, kUnbounded};
    if (take(U"?")) return Bounds{0, 1};
    const size_t begin = at;
    if (take(U"{")) {
      const std::optional<uint32_t> least = take_count();
      const std::optional<uint32_t> most = take(U",") ? take_count() : least;
      if ((least || most) && take(U"}")) return Bounds{least.value_or(0), most.value_or(kUnbounded)};
    }
    at = begin;
    return {};
  }

 private:
  std::optional<uint32_t> take_count() {
    while (peek() == ' ') ++at;
    std::optional<uint32_t> count;
    for (; peek() >= '0' && peek() <= '9'; ++at) {
      const uint64_t value = uint64_t{count.value_or(0)} * 10 + (peek() - '0');
      if (value > limits::kRepeats)
        fail("a repeat count in the grammar is over the limit of {}", limits::kRepeats);
      count = value;
    }
    while (peek() == ' ') ++at;
    return count;
  }
};

}  // namespace hearth::grammar
