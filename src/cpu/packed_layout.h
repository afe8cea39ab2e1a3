#pragma once

#include <cstddef>
#include <cstdint>

#include "base/arithmetic.h"
#include "formats/family.h"

// How weights and their inputs lie in memory, for the code that writes them and the kernels that read them.
//
// A matrix is cut into strips of two vectors' worth of rows, and a vector lane is a row. A strip is a
// sequence of lines. A line has one 4-byte word for each row; 16-bit values take half a line. Each byte of a
// word belongs to another column, and the values of four such consecutive columns are a quad.
//
// Everything here is inlined, because it is compiled once for each instruction set.
namespace hearth::cpu {

// Values that are not 1, 2, 4 or 8 bits wide are split into two planes that are, the low bits first.
// A plane of b bits holds 8 / b quads in each line.
[[gnu::always_inline]] constexpr size_t low_plane_bits(size_t bits) {
  return bits >= 8 ? 8 : (bits >= 4 ? 4 : (bits >= 2 ? 2 : bits));
}

[[gnu::always_inline]] constexpr size_t plane_lines(size_t bits, size_t quads) {
  return divide_up(quads * low_plane_bits(bits), 8) + divide_up(quads * (bits - low_plane_bits(bits)), 8);
}

constexpr size_t kChunk = 32;  // values whose codes are packed together
constexpr size_t kChunkQuads = kChunk / 4;

// A packed block: the scale, the min scale, planes of group scales and mins, planes of codebook indices' low
// bytes and high bits, then planes of codes for each chunk. Offsets count the bytes of one row, so they are
// multiplied by the rows of a strip.
struct PackedBlock {
  size_t group_quads;
  size_t index_quads;
  size_t high_index_bits;
  size_t groups_at;
  size_t indices_at;
  size_t codes_at;
  size_t chunk_bytes;
  size_t bytes;
};

[[gnu::always_inline]] constexpr PackedBlock packed_block(Family family) {
  PackedBlock block{};
  block.group_quads = family.block / family.group / 4 * (family.has_mins ? 2 : 1);
  if (family.codebook != Codebook::None) {
    block.index_quads = family.block / family.entry_values / 4;
    block.high_index_bits = family.index_bits - 8;
  }
  block.groups_at = family.has_mins ? 4 : 2;
  block.indices_at = block.groups_at + 4 * plane_lines(family.scale_bits, block.group_quads);
  block.codes_at =
      block.indices_at + 4 * (block.index_quads + plane_lines(block.high_index_bits, block.index_quads));
  block.chunk_bytes = 4 * plane_lines(family.code_bits, kChunkQuads);
  block.bytes = block.codes_at + family.block / kChunk * block.chunk_bytes;
  return block;
}

// Float matrices have no blocks: a strip holds one column after another.
[[gnu::always_inline]] constexpr size_t packed_row_bytes(TensorType type, size_t columns) {
  if (is_float(type)) return columns * (type == TensorType::F32 ? 4 : 2);
  return columns / family_of(type).block * packed_block(family_of(type)).bytes;
}

// The form of a row of activations that a matrix type multiplies. Floats stay floats (block 0). Otherwise
// each block has its int8 codes, a float scale, and the sums of its groups' codes, which undo the weights'
// offsets:
//   without mins   an int32 for each group: -128 * sum
//   mins, one group   a float: scale * sum
//   mins, several     a byte for each group with sum >> 7, then a byte for each with sum & 127
struct InputFormat {
  size_t block = 0;
  size_t group = 0;
  bool for_mins = false;
  bool operator==(const InputFormat&) const = default;
};

[[gnu::always_inline]] constexpr InputFormat input_format(Family family) {
  return {family.block, family.group, family.has_mins};
}

[[gnu::always_inline]] constexpr InputFormat input_format(TensorType type) {
  return is_float(type) ? InputFormat{} : input_format(family_of(type));
}

[[gnu::always_inline]] constexpr size_t input_block_bytes(InputFormat format) {
  const size_t groups = format.block / format.group;
  return format.block + sizeof(float) + groups * (format.for_mins && groups > 1 ? 2 : 4);
}

[[gnu::always_inline]] constexpr size_t input_row_bytes(InputFormat format, size_t columns) {
  return format.block == 0 ? columns * sizeof(float) : columns / format.block * input_block_bytes(format);
}

}  // namespace hearth::cpu
