#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/tiles.h"

// A matrix product: walks strips and rows, picks the tile, and applies the epilogue.
namespace hearth::cpu {
namespace {

// How far ahead of their use weights are prefetched. Half or twice this loses up to a fifth with five rows.
constexpr size_t kPrefetchBytes = 8192;
// The last few passes over a strip share the fetching of the next, so that memory is not idle during
// arithmetic.
constexpr size_t kFetchingPasses = 4;

// From this many passes over a strip, unpacking it once is cheaper than unpacking it in each.
constexpr size_t passes_to_unpack(Family family) {
  if (family.codebook != Codebook::None) return 2;
  return kDotTakesUnsigned && family.code_bits % 4 == 0 ? 24 : 4;
}

using TileFunction = void (*)(Tile&);

struct TileSet {
  size_t most_rows;
  size_t step_columns;                  // a tile advances its lookahead once for this many
  TileFunction by_rows[kWideTileRows];  // [rows - 1]
  void (*unpack)(const char* strip, size_t blocks, char* output);  // if they read unpacked strips
};

template <class Form, size_t... Index>
constexpr TileSet block_tiles(std::index_sequence<Index...> /*rows*/, decltype(TileSet::unpack) unpack) {
  return {sizeof...(Index), kChunk, {block_tile<Form, Index + 1>...}, unpack};
}

template <TensorType Type, size_t... Index>
constexpr TileSet float_tiles(std::index_sequence<Index...> /*rows*/) {
  return {sizeof...(Index), kFloatStep, {float_tile<Type, Index + 1>...}, nullptr};
}

inline const TileSet& choose_tiles(TensorType type, size_t rows) {
  const TileSet* chosen = nullptr;
  visit_type(type, [&]<TensorType Type>() {
    if constexpr (is_float(Type)) {
      // With more than eight rows, x86 runs out of registers for their addresses.
      static constexpr TileSet kTiles =
          float_tiles<Type>(std::make_index_sequence<(kWideTileRows < 8 ? kWideTileRows : 8)>());
      chosen = &kTiles;
    } else {
      constexpr Family kFamily = family_of(Type);
      constexpr std::make_index_sequence<kTileRows> kRows;
      static constexpr TileSet kFewRows = block_tiles<Packed<kFamily>>(kRows, nullptr);
      static constexpr TileSet kManyRows = block_tiles<UnpackedForm<kFamily>>(kRows, unpack_strip<kFamily>);
      chosen = divide_up(rows, kTileRows) < passes_to_unpack(kFamily) ? &kFewRows : &kManyRows;
    }
  });
  return *chosen;
}

HEARTH_INLINE size_t row_at(const uint32_t* rows, size_t index) {
  return rows == nullptr ? index : rows[index];
}

HEARTH_INLINE float* output_of(const ProductTask& task, size_t row, size_t strip) {
  return task.outputs + row_at(task.output_rows, row) * task.output_stride + strip * kStripRows;
}

inline void apply_epilogue(const ProductTask& task, const Tile& tile, size_t strip, size_t first_row,
                           size_t rows) {
  for (size_t row = 0; row < rows; ++row) {
    float* output = output_of(task, first_row + row, strip);
    const float scale =
        task.row_scales == nullptr ? task.scale : task.row_scales[(first_row + row) * task.row_scale_stride];
    HEARTH_UNROLL for (size_t half = 0; half < 2; ++half) {
      Floats values = tile.results[row][half];
      const size_t at = strip * kStripRows + half * kLanes;
      if (at < task.bias_count) values += read_first(task.bias + at, task.bias_count - at);
      deliver(task.combine, activate(task.activation, values) * scale, output + half * kLanes);
    }
  }
}

inline void multiply(const ProductTask& task) {
  const TileSet& tiles = choose_tiles(task.type, task.rows);
  const size_t strip_bytes = packed_row_bytes(task.type, task.columns) * kStripRows;
  const size_t passes = divide_up(task.rows, tiles.most_rows);
  const size_t fetching_passes = lesser(passes, kFetchingPasses);
  const size_t step = divide_up(strip_bytes, fetching_passes * divide_up(task.columns, tiles.step_columns));
  const size_t distance = kPrefetchBytes + (passes == 1 ? 0 : strip_bytes);

  Tile tile;
  tile.columns = task.columns;
  for (size_t strip = task.first_strip; strip < task.end_strip; ++strip) {
    tile.strip = task.weights + strip * strip_bytes;
    tile.lookahead = {tile.strip + distance, tile.strip + distance, 0, passes == 1};
    if (task.upcoming != nullptr && strip + 1 == task.end_strip) {
      tile.lookahead.next = tile.lookahead.goal = task.upcoming + (passes == 1 ? 0 : kPrefetchBytes);
      for (size_t at = 0; passes > 1 && at < kPrefetchBytes; at += 64)
        __builtin_prefetch(task.upcoming + at, 0, 2);
    }
    if (tiles.unpack != nullptr) {
      tiles.unpack(tile.strip, task.columns / family_of(task.type).block, task.scratch);
      tile.strip = task.scratch;
    }
    for (size_t pass = 0, first_row = 0; pass < passes; ++pass) {
      const size_t rows = task.rows / passes + (pass < task.rows % passes ? 1 : 0);
      for (size_t row = 0; row < rows; ++row) {
        tile.inputs[row] = task.inputs + row_at(task.input_rows, first_row + row) * task.input_stride;
        const float* output = output_of(task, first_row + row, strip);
        for (size_t at = 0; at < kStripRows; at += 16) __builtin_prefetch(output + at, 1);
      }
      if (pass + fetching_passes == passes) tile.lookahead.step = step;
      tiles.by_rows[rows - 1](tile);
      apply_epilogue(task, tile, strip, first_row, rows);
      first_row += rows;
    }
  }
}

}  // namespace
}  // namespace hearth::cpu
