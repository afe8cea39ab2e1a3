#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

// The two 16-bit float formats, as bit patterns. Conversions round to nearest, ties to even.
namespace hearth {

inline float bf16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline float f16_to_float(uint16_t bits) {
  // Multiplying moves the exponent's bias from 15 to 127, and normalizes subnormals.
  const uint32_t magnitude = (bits & 0x7FFFU) << 13;
  const auto scaled = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  const uint32_t not_finite = magnitude >= 0x7C00U << 13 ? 0x7F800000U : 0;
  return std::bit_cast<float>(scaled | not_finite | (bits & 0x8000U) << 16);
}

inline uint16_t float_to_f16(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return 0x7E00;
  if (magnitude >= 65520.0F) return sign | 0x7C00;
  // Next to 0.5, a float's last bit is worth one subnormal step.
  if (magnitude < 0x1p-14F) return sign | (std::bit_cast<uint32_t>(magnitude + 0.5F) & 0x7FF);
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude) - (112U << 23);
  return sign | (bits + 0xFFF + (bits >> 13 & 1)) >> 13;
}

}  // namespace hearth
