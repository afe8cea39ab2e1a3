#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/math.h"

// Kernels that take one attention head: rotating it, and encoding it as a query or into the cache.
//
// Attention multiplies int16 pairs into 32-bit sums, which runs at twice the rate of floats. Scales are
// chosen by Euclidean length, since a dot product is at most the product of the lengths: no sum can overflow.
namespace hearth::cpu {
namespace {

constexpr float kCodeLength =
    32000;  // of a query, a 16-bit key, or a span's weights; leaves room for rounding
// A span's weights sum to at most sqrt(256) * kCodeLength, so values get 13 bits, one more than F16 has.
constexpr float kLargestValueCode = 4095;
// Keeps squares of weights times scales clear of subnormal floats.
constexpr float kLeastScale = 1e-9F;

inline void rotate(float* __restrict head, const float* __restrict turns, size_t pairs, bool adjacent) {
  const auto turn = [=](size_t pair, float& first, float& second) {
    const float x = first;
    const float y = second;
    first = x * turns[pair] - y * turns[pairs + pair];
    second = y * turns[pair] + x * turns[pairs + pair];
  };
  if (adjacent) {
    for (size_t pair = 0; pair < pairs; ++pair) turn(pair, head[2 * pair], head[2 * pair + 1]);
  } else {
    for (size_t pair = 0; pair < pairs; ++pair) turn(pair, head[pair], head[pairs + pair]);
  }
}

// An orthogonal transform that is its own inverse (Walsh-Hadamard). Narrow caches apply it to spread a head's
// few large dimensions over all of them, so that one scale serves the head.
inline void spread(float* head, size_t size) {
  const size_t width = size & (0 - size);  // the largest power of two that divides it
  const float factor = 1 / __builtin_sqrtf(static_cast<float>(width));
  for (size_t at = 0; at < size; at += kLanes) {
    Floats values = read<Floats>(head + at) * factor;
    int32_t distance = kLanes;
    values = across(values, [&](Floats own, Floats partner) {
      distance /= 2;
      return (kLaneNumbers & distance) == 0 ? partner + own : partner - own;
    });
    write(head + at, values);
  }
  for (size_t distance = kLanes; distance < width; distance *= 2) {
    for (size_t at = 0; at < size; at += kLanes) {
      if ((at & distance) != 0) continue;
      const auto first = read<Floats>(head + at);
      const auto second = read<Floats>(head + at + distance);
      write(head + at, first + second);
      write(head + at + distance, first - second);
    }
  }
}

HEARTH_INLINE void round_to_codes(const float* values, size_t count, float scale, int16_t* codes) {
  const Floats factor = splat(1 / scale);
  for (size_t at = 0; at < count; at += kLanes) {
    write(codes + at, __builtin_convertvector(round_product(read<Floats>(values + at), factor), LaneShorts));
  }
}

// Both return the scale.
HEARTH_INLINE float encode_by_length(const float* values, size_t count, int16_t* codes) {
  const float scale = greater(kLeastScale, __builtin_sqrtf(sum_of_squares(values, count)) / kCodeLength);
  round_to_codes(values, count, scale, codes);
  return scale;
}

HEARTH_INLINE float encode_by_largest(const float* values, size_t count, float largest_code, int16_t* codes) {
  const float scale = greater(kLeastScale, largest_magnitude(values, count) / largest_code);
  round_to_codes(values, count, scale, codes);
  return scale;
}

inline float encode_narrow(float* head, size_t size, size_t bits, int16_t* codes) {
  spread(head, size);
  if (bits == 8) return encode_by_largest(head, size, 127, codes);
  // Spread values are close to normal, for which 16 even steps are best at a third of the deviation.
  const float deviation = __builtin_sqrtf(sum_of_squares(head, size) / static_cast<float>(size));
  const float step = greater(kLeastScale, deviation * 0.34F);
  round_to_codes(head, size, step, codes);
  float along = 0;
  for (size_t i = 0; i < size; ++i) {
    codes[i] = lesser<int16_t>(7, greater<int16_t>(-8, codes[i]));
    along += head[i] * static_cast<float>(codes[i]);
  }
  // Clipping shortens a head. This scale restores its length along its own direction.
  return along == 0 ? step : greater(kLeastScale, deviation * deviation * static_cast<float>(size) / along);
}

inline void encode_query(const HeadLayout& layout, float* head, float score_scale, Query& query) {
  if (layout.key_bits < 16) spread(head, layout.size);
  query.scale = encode_by_length(head, layout.size, query.codes) * score_scale * kLog2E;
}

// Writes one of the two codes of a lane, in line `line` counted as if codes had 16 bits.
template <size_t Bits>
HEARTH_INLINE void put_code(char* lines, size_t line, size_t lane, size_t side, int16_t code) {
  constexpr size_t kPerLine = 16 / Bits;
  char* address = lines + line / kPerLine * kLineBytes + lane * 4 + side * 2;
  const size_t shift = 16 - Bits - line % kPerLine * Bits;
  const uint32_t mask = ((1U << Bits) - 1) << shift;
  write<uint16_t>(address, (read<uint16_t>(address) & ~mask) | (static_cast<uint32_t>(code) << shift & mask));
}

template <class Visit>
HEARTH_INLINE void with_bits(size_t bits, const Visit& visit) {
  if (bits == 16) return visit.template operator()<16>();
  bits == 8 ? visit.template operator()<8>() : visit.template operator()<4>();
}

inline void store_position(const HeadLayout& layout, float* key, float* value, char* page_head, size_t slot) {
  const size_t size = layout.size;
  int16_t codes[limits::kHeadSize];
  with_bits(layout.key_bits, [&]<size_t Bits>() {
    const float scale =
        Bits == 16 ? encode_by_length(key, size, codes) : encode_narrow(key, size, Bits, codes);
    write(page_head + slot * sizeof scale, scale);
    char* lines = page_head + layout.keys_at;
    for (size_t pair = 0; pair < size / 2; ++pair) {
      put_code<Bits>(lines, pair, slot, 0, codes[2 * pair]);
      put_code<Bits>(lines, pair, slot, 1, codes[2 * pair + 1]);
    }
  });
  with_bits(layout.value_bits, [&]<size_t Bits>() {
    const float scale = Bits == 16 ? encode_by_largest(value, size, kLargestValueCode, codes)
                                   : encode_narrow(value, size, Bits, codes);
    write(page_head + layout.value_scales_at + slot * sizeof scale, scale);
    char* lines = page_head + layout.values_at;
    for (size_t at = 0; at < size; at += kLineLanes) {
      for (size_t lane = 0; lane < kLineLanes; ++lane) {
        put_code<Bits>(lines, (at + slot) / 2, lane, slot % 2, codes[at + lane]);
      }
    }
  });
}

}  // namespace
}  // namespace hearth::cpu
