#pragma once

#include <utility>

#include "plan/epilogue.h"

// Float arithmetic on vectors, written once for every instruction set.
namespace hearth::cpu {
namespace {

template <size_t... Lane>
constexpr Ints numbered(std::index_sequence<Lane...> /*lanes*/) {
  return Ints{Lane...};
}
constexpr Ints kLaneNumbers = numbered(std::make_index_sequence<kLanes>());

template <size_t Distance, class Vector, size_t... Lane>
HEARTH_INLINE Vector swap_lanes(Vector values, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(values, values, (Lane ^ Distance)...);
}

// Every lane gets the reduction of its aligned group of `Width` lanes.
template <size_t Width = kLanes, class Vector, class Reduce>
HEARTH_INLINE Vector across(Vector values, Reduce reduce) {
  if constexpr (Width == 1) {
    return values;
  } else {
    const Vector partners = swap_lanes<Width / 2>(values, std::make_index_sequence<kLanes>());
    return across<Width / 2>(reduce(values, partners), reduce);
  }
}

constexpr auto kAdd = [](auto a, auto b) { return a + b; };
constexpr auto kGreater = [](auto a, auto b) { return greater(a, b); };

// Magnitudes as integers order as the floats do, and a NaN beats them all, so damage reaches the logits.
HEARTH_INLINE Ints magnitude_bits(Floats values) { return as<Ints>(values) & 0x7FFFFFFF; }

// Adding this leaves the nearest integer in a float's low bits, for magnitudes under 2 ^ 22.
constexpr float kRounder = 0x1.8p23F;

HEARTH_INLINE Ints round_product(Floats a, Floats b) {
  return as<Ints>(as<Words>(fma(a, b, splat(kRounder))) - as<uint32_t>(kRounder));
}

// The first `count` floats, the other lanes zero.
HEARTH_INLINE Floats read_first(const float* address, size_t count) {
  if (count >= kLanes) return read<Floats>(address);
  Floats values{};
  for (size_t lane = 0; lane < count; ++lane) values[lane] = address[lane];
  return values;
}

HEARTH_INLINE void write_first(float* address, size_t count, Floats values) {
  if (count >= kLanes) return write(address, values);
  for (size_t lane = 0; lane < count; ++lane) address[lane] = values[lane];
}

HEARTH_INLINE float sum_of_squares(const float* values, size_t count) {
  Floats sums[4] = {};
  size_t at = 0;
  for (; at + 4 * kLanes <= count; at += 4 * kLanes) {
    HEARTH_UNROLL for (size_t i = 0; i < 4; ++i) {
      const auto part = read<Floats>(values + at + i * kLanes);
      sums[i] = fma(part, part, sums[i]);
    }
  }
  for (; at < count; at += kLanes) {
    const Floats part = read_first(values + at, count - at);
    sums[0] = fma(part, part, sums[0]);
  }
  return across((sums[0] + sums[1]) + (sums[2] + sums[3]), kAdd)[0];
}

HEARTH_INLINE float largest_magnitude(const float* values, size_t count) {
  Ints largest{};
  for (size_t at = 0; at < count; at += kLanes)
    largest = greater(largest, magnitude_bits(read<Floats>(values + at)));
  return as<Floats>(across(largest, kGreater))[0];
}

constexpr float kLog2E = 1.44269504F;

// 2 ^ x for x from -125 to 127, with a relative error under 2e-7. Exactly 1 at 0.
HEARTH_INLINE Floats power_of_two(Floats x) {
  const Floats rounded = x + kRounder;
  const Floats fraction = x - (rounded - kRounder);
  Floats series = splat(1.32647272e-3F);
  series = fma(series, fraction, splat(9.67151265e-3F));
  series = fma(series, fraction, splat(5.55073374e-2F));
  series = fma(series, fraction, splat(2.40222421e-1F));
  series = fma(series, fraction, splat(6.93146978e-1F));
  series = fma(series, fraction, splat(1.0F));
  return as<Floats>(as<Words>(series) + (as<Words>(rounded) << 23));
}

HEARTH_INLINE Floats clamp(Floats x, float bound) { return lesser(splat(bound), greater(splat(-bound), x)); }

HEARTH_INLINE Floats exponential(Floats x) { return power_of_two(clamp(x * kLog2E, 100)); }

// value * sigmoid(x)
HEARTH_INLINE Floats gated(Floats value, Floats x) { return value / (1.0F + exponential(-x)); }

// Abramowitz and Stegun, formula 7.1.26: the error of erf is under 1.5e-7.
HEARTH_INLINE Floats gelu_erf(Floats x) {
  const Floats z = as<Floats>(magnitude_bits(x)) * 0.70710678F;
  const Floats t = 1.0F / fma(z, splat(0.3275911F), splat(1.0F));
  Floats series = fma(splat(1.061405429F), t, splat(-1.453152027F));
  series = fma(series, t, splat(1.421413741F));
  series = fma(series, t, splat(-0.284496736F));
  series = fma(series, t, splat(0.254829592F));
  const Floats tail = 0.5F * series * t * exponential(-z * z);
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

HEARTH_INLINE Floats activate(Activation activation, Floats x) {
  switch (activation) {
    case Activation::None:
      break;
    case Activation::Silu:
      return gated(x, x);
    case Activation::Sigmoid:
      return gated(splat(1.0F), x);
    case Activation::Tanh:
      return gated(splat(2.0F), x + x) - 1.0F;
    case Activation::GeluTanh:
      return gated(x, x * fma(x * x, splat(0.0713548163F), splat(1.59576912F)));
    case Activation::GeluErf:
      return gelu_erf(x);
    case Activation::ClampedGate:
      return gated(lesser(splat(7.0F), x), lesser(splat(7.0F), x) * 1.702F);
    case Activation::ClampedUp:
      return clamp(x, 7) + 1.0F;
  }
  return x;
}

// Stores the first `count` lanes, or combines them with what is there.
HEARTH_INLINE void deliver(Combine combine, Floats values, float* output, size_t count = kLanes) {
  if (combine == Combine::Add) values += read_first(output, count);
  if (combine == Combine::Multiply) values *= read_first(output, count);
  write_first(output, count, values);
}

// Calls visit.template operator()<count>(), for a count from 1 to Most.
template <size_t Most, class Visit>
HEARTH_INLINE void with_count(size_t count, const Visit& visit) {
  if constexpr (Most > 1) {
    if (count < Most) return with_count<Most - 1>(count, visit);
  }
  visit.template operator()<Most>();
}

}  // namespace
}  // namespace hearth::cpu
