#pragma once

#include <cstddef>

#include "base/arithmetic.h"
#include "plan/step.h"

namespace hearth::cpu {

// One key-value head's part of a cache page. Keys and values are integers with a scale for each position.
//
// Both are stored as lines of 32 lanes, each lane a pair of int16 that one instruction multiplies and adds:
//   keys     [pair of dimensions][position][2]
//   values   [32 dimensions][pair of positions][dimension][2]
// Codes of 8 or 4 bits put 2 or 4 consecutive lines into one, the first in the highest bits.
struct HeadLayout {
  size_t size;  // the head's size, padded with zeros to a multiple of 32
  size_t key_bits;
  size_t value_bits;
  size_t keys_at;  // after the keys' scales
  size_t value_scales_at;
  size_t values_at;
  size_t bytes;
};

constexpr size_t kLineLanes = 32;
constexpr size_t kLineBytes = kLineLanes * 4;
static_assert(kLineLanes == kPagePositions);

[[gnu::always_inline]] constexpr HeadLayout head_layout(size_t head_size, size_t key_bits,
                                                        size_t value_bits) {
  constexpr size_t kScaleBytes = kPagePositions * sizeof(float);
  const size_t size = round_up(head_size, kLineLanes);
  const size_t value_scales_at = kScaleBytes + kPagePositions * size * key_bits / 8;
  const size_t values_at = value_scales_at + kScaleBytes;
  return {size,
          key_bits,
          value_bits,
          kScaleBytes,
          value_scales_at,
          values_at,
          values_at + kPagePositions * size * value_bits / 8};
}

// Softmax is taken over spans fixed by absolute position, which are then folded in order. So a result does
// not depend on which rows or threads computed it.
constexpr size_t kSpanPages = 8;
constexpr size_t kSpanPositions = kSpanPages * kPagePositions;

}  // namespace hearth::cpu
