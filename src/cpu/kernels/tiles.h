#pragma once

#include "cpu/kernels/unpack.h"

// The innermost loops of a product: one strip times a few input rows. Each sum is taken in rising column
// order with the same operations, whatever the number of rows and whichever form the strip is in.
namespace hearth::cpu {
namespace {

// Weights that a tile pulls toward the cache as it goes, each line once and in order.
struct Lookahead {
  const char* next;
  const char* goal;
  size_t step;  // bytes
  bool soon;    // needed by this same pass, so wanted in the first-level cache

  HEARTH_INLINE void advance() {
    goal += step;
    if (soon) {
      _Pragma("GCC unroll 1") for (; next < goal; next += 64) __builtin_prefetch(next);
    } else {
      _Pragma("GCC unroll 1") for (; next < goal; next += 64) __builtin_prefetch(next, 0, 2);
    }
  }
};

struct Tile {
  const char* strip;
  size_t columns;
  const char* inputs[kWideTileRows];
  Lookahead lookahead;
  Floats results[kWideTileRows][2];
};

// The sum that cancels the weights' zero point.
template <Coding C>
HEARTH_INLINE Ints starting_sum(const char* stored) {
  if constexpr (C.zero == 0) return Ints{};
  return splat(read<int32_t>(stored)) >> __builtin_ctz(128 / greater(C.zero, 1));
}

// Group mins times the inputs' group sums, whose high and low bytes are at `sums`.
template <InputFormat Format>
HEARTH_INLINE Floats min_products(const Scales<Format>& scales, size_t half, const char* sums) {
  constexpr size_t kQuads = Scales<Format>::kGroups / 4;
  Ints total{};
  HEARTH_UNROLL for (size_t byte = 0; byte < 2; ++byte) {
    QuadSum<6> sum{total << 7};
    HEARTH_UNROLL for (size_t quad = 0; quad < kQuads; ++quad) {
      sum.add(quad, scales.min_quads[quad][half], splat(read<int32_t>(sums + 4 * (byte * kQuads + quad))));
    }
    total = sum.total(kQuads);
  }
  return to_floats(total);
}

// Adds the scaled dot products of one of a chunk's groups to `sums`.
template <class Form, size_t Rows>
HEARTH_INLINE void add_group(const char* block, size_t chunk, size_t part,
                             const Scales<Form::kFormat>& scales, const char* const (&inputs)[Rows],
                             Floats (&sums)[Rows][2]) {
  constexpr InputFormat kFormat = Form::kFormat;
  constexpr size_t kQuads = kFormat.group / 4;
  const size_t group = chunk * (kChunk / kFormat.group) + part;
  const size_t sum_at = kFormat.block + sizeof(float) + 4 * group;
  QuadSum<Form::kCoding.bits> dots[Rows][2];
  HEARTH_UNROLL for (size_t row = 0; row < Rows; ++row) {
    dots[row][0] = dots[row][1] = {starting_sum<Form::kCoding>(inputs[row] + sum_at)};
  }
  HEARTH_UNROLL for (size_t quad = 0; quad < kQuads; ++quad) {
    const Bytes first = Form::codes(block, chunk, part * kQuads + quad, 0);
    const Bytes second = Form::codes(block, chunk, part * kQuads + quad, 1);
    HEARTH_UNROLL for (size_t row = 0; row < Rows; ++row) {
      const Ints input = splat(read<int32_t>(inputs[row] + group * kFormat.group + 4 * quad));
      dots[row][0].add(quad, first, input);
      dots[row][1].add(quad, second, input);
    }
  }
  HEARTH_UNROLL for (size_t row = 0; row < Rows; ++row) {
    HEARTH_UNROLL for (size_t half = 0; half < 2; ++half) {
      Floats scale = scales.group[group][half];
      if constexpr (kFormat.block == kChunk) scale *= read<float>(inputs[row] + kChunk);
      sums[row][half] = fma(to_floats(dots[row][half].total(kQuads)), scale, sums[row][half]);
    }
  }
}

template <class Form, size_t Rows>
[[gnu::noinline]] void block_tile(Tile& tile) {
  constexpr InputFormat kFormat = Form::kFormat;
  constexpr size_t kChunkGroups = kChunk / kFormat.group;
  constexpr size_t kSumsAt = kFormat.block + sizeof(float);
  // With one chunk to a block, `sums` runs over the whole row. With more, it is scaled into the results after
  // each.
  constexpr bool kTwoLevels = kFormat.block > kChunk;

  const char* inputs[Rows];
  Floats sums[Rows][2];
  HEARTH_UNROLL for (size_t row = 0; row < Rows; ++row) {
    inputs[row] = tile.inputs[row];
    sums[row][0] = sums[row][1] = tile.results[row][0] = tile.results[row][1] = Floats{};
  }
  Lookahead lookahead = tile.lookahead;
  const char* end = tile.strip + tile.columns / kFormat.block * Form::kBlockBytes;
  for (const char* block = tile.strip; block < end; block += Form::kBlockBytes) {
    Scales<kFormat> storage;
    const Scales<kFormat>& scales = Form::scales(block, storage);
    _Pragma("GCC unroll 1") for (size_t chunk = 0; chunk < kFormat.block / kChunk; ++chunk) {
      lookahead.advance();
      HEARTH_UNROLL for (size_t part = 0; part < kChunkGroups; ++part) {
        add_group<Form, Rows>(block, chunk, part, scales, inputs, sums);
      }
    }
    HEARTH_UNROLL for (size_t row = 0; row < Rows; ++row) {
      HEARTH_UNROLL for (size_t half = 0; half < 2; ++half) {
        Floats& sum = sums[row][half];
        if constexpr (kFormat.for_mins && kTwoLevels) {
          sum = fma(min_products(scales, half, inputs[row] + kSumsAt), scales.negative_min[half], sum);
        } else if constexpr (kFormat.for_mins) {
          sum = fma(splat(read<float>(inputs[row] + kSumsAt)), scales.negative_min[half], sum);
        }
        if constexpr (kTwoLevels) {
          Floats& result = tile.results[row][half];
          result = fma(sum, splat(read<float>(inputs[row] + kFormat.block)), result);
          sum = Floats{};
        }
      }
      inputs[row] += input_block_bytes(kFormat);
    }
  }
  if constexpr (!kTwoLevels) {
    HEARTH_UNROLL for (size_t i = 0; i < 2 * Rows; ++i) tile.results[i / 2][i % 2] = sums[i / 2][i % 2];
  }
  tile.lookahead = lookahead;
}

template <TensorType Type>
HEARTH_INLINE Floats read_weights(const char* address) {
  if constexpr (Type == TensorType::F32) return read<Floats>(address);
  return Type == TensorType::F16 ? read_f16(address) : as<Floats>(read_u16(address) << 16);
}

constexpr size_t kFloatStep = 8;  // columns between prefetches

template <TensorType Type, size_t Rows>
[[gnu::noinline]] void float_tile(Tile& tile) {
  constexpr size_t kColumnBytes = packed_row_bytes(Type, kStripRows);
  Floats sums[Rows][2] = {};
  Lookahead lookahead = tile.lookahead;
  for (size_t column = 0; column < tile.columns; ++column) {
    if (column % kFloatStep == 0) lookahead.advance();
    const Floats first = read_weights<Type>(tile.strip + column * kColumnBytes);
    const Floats second = read_weights<Type>(tile.strip + column * kColumnBytes + kColumnBytes / 2);
    HEARTH_UNROLL for (size_t row = 0; row < Rows; ++row) {
      const Floats input = splat(read<float>(tile.inputs[row] + column * sizeof(float)));
      sums[row][0] = fma(first, input, sums[row][0]);
      sums[row][1] = fma(second, input, sums[row][1]);
    }
  }
  HEARTH_UNROLL for (size_t i = 0; i < 2 * Rows; ++i) tile.results[i / 2][i % 2] = sums[i / 2][i % 2];
  tile.lookahead = lookahead;
}

}  // namespace
}  // namespace hearth::cpu
