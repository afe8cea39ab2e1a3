#include "cpu/pack.h"

#include <algorithm>
#include <vector>

#include "base/file.h"
#include "cpu/kernels.h"
#include "formats/blocks.h"

namespace hearth::cpu {
namespace {

// Of the source, for each unit of work.
constexpr size_t kUnitBytes = size_t{2} << 20;

// Writes bits `From` to `From + Bits` of each value as one row's words of a plane. Returns the next line.
template <size_t Bits, size_t From, size_t Quads>
char* write_plane(const uint8_t* values, char* line, size_t line_bytes) {
  constexpr size_t kPerLine = 8 / Bits;
  constexpr uint32_t kMask = ((1U << Bits) - 1) * 0x01010101U;
#pragma GCC unroll 16
  for (size_t first = 0; first < Quads; first += kPerLine, line += line_bytes) {
    uint32_t word = 0;
    for (size_t quad = first; quad < std::min(Quads, first + kPerLine); ++quad) {
      word |= (load<uint32_t>(values + 4 * quad) >> From & kMask) << (quad - first) * Bits;
    }
    store(line, word);
  }
  return line;
}

template <size_t Bits, size_t Quads>
char* write_planes(const uint8_t* values, char* line, size_t line_bytes) {
  constexpr size_t kLow = low_plane_bits(Bits);
  if constexpr (Bits > 0) line = write_plane<kLow, 0, Quads>(values, line, line_bytes);
  if constexpr (Bits > kLow) line = write_plane<Bits - kLow, kLow, Quads>(values, line, line_bytes);
  return line;
}

template <Family F>
void write_block(const Block& block, size_t row, size_t strip_rows, char* output) {
  constexpr PackedBlock kLayout = packed_block(F);
  const size_t line_bytes = 4 * strip_rows;
  store(output + 2 * row, block.scale);
  if (F.has_mins) store(output + 2 * (strip_rows + row), block.min_scale);
  char* line = output + kLayout.groups_at * strip_rows + 4 * row;
  line = write_planes<F.scale_bits, kLayout.group_quads>(block.groups, line, line_bytes);
  line = write_planes<8, kLayout.index_quads>(block.index_low, line, line_bytes);
  line = write_planes<kLayout.high_index_bits, kLayout.index_quads>(block.index_high, line, line_bytes);
  for (size_t at = 0; at < F.block; at += kChunk) {
    line = write_planes<F.code_bits, kChunkQuads>(block.codes + at, line, line_bytes);
  }
}

// Goes across the rows in short stretches of columns, so that the lines being filled stay in the cache.
template <TensorType Type>
void pack_strip(std::span<const char* const> rows, size_t columns, size_t strip_rows, char* output) {
  constexpr size_t kStretch = 256;
  const size_t source_bytes = type_info(Type).block_bytes;
  for (size_t first = 0; first < columns; first += kStretch) {
    const size_t end = std::min(columns, first + kStretch);
    for (size_t row = 0; row < rows.size(); ++row) {
      if constexpr (is_float(Type)) {
        constexpr size_t kBytes = packed_row_bytes(Type, 1);
        const char* source = rows[row];
        for (size_t column = first; column < end; ++column) {
          std::memcpy(output + (column * strip_rows + row) * kBytes, source + column * kBytes, kBytes);
        }
      } else {
        constexpr Family kFamily = family_of(Type);
        constexpr size_t kBytes = packed_block(kFamily).bytes;
        for (size_t index = first / kFamily.block; index < end / kFamily.block; ++index) {
          Block block;
          read_block<Type>(reinterpret_cast<const uint8_t*>(rows[row]) + index * source_bytes, block);
          write_block<kFamily>(block, row, strip_rows, output + index * kBytes * strip_rows);
        }
      }
    }
  }
}

}  // namespace

size_t packed_bytes(const Matrix& matrix, size_t strip_rows) {
  return round_up(matrix.rows, strip_rows) * packed_row_bytes(matrix.type, matrix.columns);
}

void pack(const Matrix& matrix, size_t strip_rows, ThreadPool& pool, char* output) {
  const size_t source_stride = matrix.mapped.size() / matrix.rows;
  const size_t packed_stride = packed_row_bytes(matrix.type, matrix.columns);
  const size_t unit_rows = round_up(
      std::min(divide_up(kUnitBytes, packed_stride), divide_up(matrix.rows, pool.threads())), strip_rows);
  const size_t row_scratch = round_up(matrix.scratch_bytes, 64);
  std::vector<char> scratch(pool.threads() * strip_rows * row_scratch);

  pool.for_each(divide_up(matrix.rows, unit_rows), [&](size_t unit, size_t thread) {
    const size_t end = std::min(matrix.rows, (unit + 1) * unit_rows);
    for (size_t first = unit * unit_rows; first < end; first += strip_rows) {
      const char* rows[kLongestStrip];
      const size_t count = std::min(strip_rows, end - first);
      for (size_t row = 0; row < count; ++row) {
        rows[row] = matrix.row(first + row, scratch.data() + (thread * strip_rows + row) * row_scratch);
      }
      visit_type(matrix.type, [&]<TensorType Type>() {
        pack_strip<Type>({rows, count}, matrix.columns, strip_rows, output + first * packed_stride);
      });
    }
    if (!matrix.mapped.empty()) {
      MappedFile::drop_pages(
          matrix.mapped.substr(unit * unit_rows * source_stride, unit_rows * source_stride));
    }
  });
  if (!matrix.mapped.empty()) MappedFile::drop_pages(matrix.mapped);
}

}  // namespace hearth::cpu
