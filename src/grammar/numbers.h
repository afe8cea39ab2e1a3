#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hearth::grammar {

// A decimal number in units of 10^-18, so that bounds are compared exactly.
using Fixed = __int128;
constexpr uint32_t kFractionDigits = 18;
constexpr Fixed kOne = 1'000'000'000'000'000'000;
constexpr Fixed kLargest = kOne * kOne * 100;  // 10^20; as a bound it stands for none

// Reads digits with an optional sign and point. Rounds up or down, and stops at kLargest.
Fixed to_fixed(std::string_view decimal, bool round_up);

// How far a number must lie from `bound` to differ from it as a double too.
Fixed margin(Fixed bound);

struct NumberRule {
  Fixed least = -kLargest;
  Fixed most = kLargest;
  Fixed step = 1;  // every value is a multiple of it
  bool integer = false;

  bool is_free() const {
    return least == -kLargest && most == kLargest && step <= kOne && (integer || step == 1);
  }
  // Whether it allows a value from `low` to `high`.
  bool allows(Fixed low = -kLargest, Fixed high = kLargest) const;
};

// The part of a JSON number that has been read.
struct NumberPrefix {
  enum class Part : uint8_t { Start, Sign, Zero, Whole, Point, Fraction, Mark, MarkSign, Exponent };
  Part part = Part::Start;
  bool negative = false;  // the number, or from the mark on its exponent
  uint32_t digits = 0;    // in the current part
  // Without its sign. Under a free rule, the count of whole digits, plus 1,000 times the exponent.
  Fixed value = 0;

  // Unset unless the longer prefix can be completed.
  std::optional<NumberPrefix> then(char byte, const NumberRule& rule) const;
  bool is_complete(const NumberRule& rule) const;
};

}  // namespace hearth::grammar
