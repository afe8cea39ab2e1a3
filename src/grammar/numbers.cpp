#include "grammar/numbers.h"

#include <algorithm>

namespace hearth::grammar {
namespace {

using Part = NumberPrefix::Part;

// A model that is stuck on digits has to stop, and what it wrote has to fit a double.
constexpr uint32_t kMostDigits = 40;
constexpr uint32_t kMostExponentDigits = 3;
constexpr int kMostExponent = 308;

Fixed unit_of(uint32_t fraction_digits) {
  int64_t unit = 1;
  for (uint32_t digit = fraction_digits; digit < kFractionDigits; ++digit) unit *= 10;
  return unit;
}

std::optional<Part> next_part(Part part, char byte, const NumberRule& rule) {
  if (byte >= '0' && byte <= '9') {
    if (part <= Part::Sign) return byte == '0' ? Part::Zero : Part::Whole;
    if (part == Part::Zero) return {};
    return part == Part::Whole ? Part::Whole : part <= Part::Fraction ? Part::Fraction : Part::Exponent;
  }
  if (byte == '-' && part == Part::Start) return Part::Sign;
  if (rule.integer) return {};
  const bool after_whole = part == Part::Zero || part == Part::Whole;
  if (byte == '.' && after_whole) return Part::Point;
  if ((byte == 'e' || byte == 'E') && (after_whole || part == Part::Fraction) && rule.is_free())
    return Part::Mark;
  if ((byte == '+' || byte == '-') && part == Part::Mark) return Part::MarkSign;
  return {};
}

bool advance_free(NumberPrefix& prefix, char byte) {
  if (prefix.part == Part::Whole) ++prefix.value;
  if (prefix.part != Part::Exponent) return prefix.digits <= kMostDigits;
  const auto whole_digits = static_cast<int>(prefix.value % 1000);
  const int exponent = static_cast<int>(prefix.value / 1000) * 10 + (byte - '0');
  prefix.value = whole_digits + 1000 * exponent;
  return prefix.digits <= kMostExponentDigits &&
         (prefix.negative || whole_digits + exponent <= kMostExponent);
}

bool advance_bounded(NumberPrefix& prefix, char byte, const NumberRule& rule) {
  const auto reaches = [&](Fixed low, Fixed width) {
    const Fixed high = std::min(low + (width - 1), kLargest - 1);
    return prefix.negative ? rule.allows(-high, -low) : rule.allows(low, high);
  };
  if (prefix.part == Part::Sign) return reaches(1, kLargest);
  if (prefix.part == Part::Fraction) {
    if (prefix.digits > kFractionDigits) return false;
    prefix.value += unit_of(prefix.digits) * (byte - '0');
    return reaches(prefix.value, unit_of(prefix.digits));
  }
  if (prefix.part != Part::Whole) return reaches(prefix.value, kOne);
  if (prefix.value >= kLargest / 10) return false;
  prefix.value = prefix.value * 10 + kOne * (byte - '0');
  for (Fixed low = prefix.value, width = kOne;; low *= 10, width *= 10) {
    if (reaches(low, width)) return true;
    if (low >= kLargest / 10) return false;
  }
}

}  // namespace

Fixed to_fixed(std::string_view decimal, bool round_up) {
  const bool negative = decimal.starts_with('-');
  const size_t point = std::min(decimal.find('.'), decimal.size());
  Fixed value = 0;
  for (size_t at = negative ? 1 : 0; at < point; ++at) {
    if (value >= kLargest / 10) return negative ? -kLargest : kLargest;
    value = value * 10 + kOne * (decimal[at] - '0');
  }
  bool inexact = false;
  for (size_t at = point + 1; at < decimal.size(); ++at) {
    if (at - point <= kFractionDigits) value += unit_of(at - point) * (decimal[at] - '0');
    inexact |= at - point > kFractionDigits && decimal[at] != '0';
  }
  if (inexact && round_up != negative) ++value;
  return negative ? -value : value;
}

Fixed margin(Fixed bound) { return std::max<Fixed>(1, (bound < 0 ? -bound : bound) >> 51); }

bool NumberRule::allows(Fixed low, Fixed high) const {
  low = std::max({low, least, 1 - kLargest});
  high = std::min({high, most, kLargest - 1});
  if (low > high || step == 1) return low <= high;
  const Fixed rest = low % step;
  return (rest <= 0 ? -rest : step - rest) <= high - std::max(low, high - step);
}

std::optional<NumberPrefix> NumberPrefix::then(char byte, const NumberRule& rule) const {
  const std::optional<Part> following = next_part(part, byte, rule);
  if (!following) return {};
  NumberPrefix next = *this;
  next.part = *following;
  next.digits = next.part == part ? digits + 1 : 1;
  next.negative = byte == '-' || (negative && next.part != Part::Mark);
  if (rule.is_free() ? advance_free(next, byte) : advance_bounded(next, byte, rule)) return next;
  return {};
}

bool NumberPrefix::is_complete(const NumberRule& rule) const {
  if (part != Part::Zero && part != Part::Whole && part != Part::Fraction && part != Part::Exponent)
    return false;
  const Fixed number = negative ? -value : value;
  return rule.is_free() || rule.allows(number, number);
}

}  // namespace hearth::grammar
