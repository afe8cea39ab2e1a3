#pragma once

#include "cpu/kernels/math.h"
#include "cpu/packed_layout.h"

// The two forms in which a tile reads block types: as packed, or unpacked into a byte for each code.
namespace hearth::cpu {
namespace {

constexpr size_t kStripRows = kTileLanes;

// Moves the `Bits`-bit field of quad `quad` in a plane to bit `To` of each byte, and clears the rest.
template <size_t Bits, size_t To>
HEARTH_INLINE Words plane_field(const char* plane, size_t quad) {
  constexpr size_t kPerLine = 8 / Bits;
  const auto line = read<Words>(plane + quad / kPerLine * kTileBytes);
  const size_t from = quad % kPerLine * Bits;
  if (Bits == 8) return line;
  return (from >= To ? line >> (from - To) : line << (To - from)) &
         ((((1U << Bits) - 1) << To) * 0x01010101U);
}

// One of `Quads` quads, for the vector whose half of the first line is at `planes`.
template <size_t Bits, size_t Quads>
HEARTH_INLINE Words read_quad(const char* planes, size_t quad) {
  constexpr size_t kLow = low_plane_bits(Bits);
  Words values = plane_field<kLow, 0>(planes, quad);
  if constexpr (Bits > kLow) {
    values |= plane_field<Bits - kLow, kLow>(planes + plane_lines(kLow, Quads) * kTileBytes, quad);
  }
  return values;
}

// A block's scales for both vectors of a strip.
template <InputFormat Format>
struct Scales {
  static constexpr size_t kGroups = Format.block / Format.group;
  Floats group[kGroups][2];
};

template <InputFormat Format>
requires(Format.for_mins) struct Scales<Format> {
  static constexpr size_t kGroups = Format.block / Format.group;
  Floats group[kGroups][2];
  Floats negative_min[2];
  Bytes min_quads[divide_up(kGroups, 4)][2];
};

// What the dot product is given in place of a signed weight: weight + zero, in `bits` bits.
struct Coding {
  size_t bits;
  int zero;
};

constexpr Coding packed_coding(Family family) {
  Coding coding = {family.code_bits, family.zero};
  if (family.table != CodeTable::None) {
    coding = {1, 1};
    for (const int value : kCodeTables[static_cast<size_t>(family.table)]) {
      while (value >= coding.zero || value < -coding.zero) coding = {coding.bits + 1, 2 * coding.zero};
    }
  }
  return coding.bits == 8 ? Coding{8, kDotTakesUnsigned ? 128 : 0} : coding;
}

template <Family F>
struct Packed {
  static constexpr InputFormat kFormat = input_format(F);
  static constexpr PackedBlock kBlock = packed_block(F);
  static constexpr size_t kBlockBytes = kBlock.bytes * kStripRows;
  static constexpr Coding kCoding = packed_coding(F);

  HEARTH_INLINE static const Scales<kFormat>& scales(const char* block, Scales<kFormat>& scales) {
    constexpr size_t kGroups = F.block / F.group;
    HEARTH_UNROLL for (size_t half = 0; half < 2; ++half) {
      const char* halves = block + half * kVectorBytes / 2;
      const Floats scale = F.scale_is_bf16 ? as<Floats>(read_u16(halves) << 16) : read_f16(halves);
      if constexpr (F.has_mins) scales.negative_min[half] = -read_f16(halves + kVectorBytes);
      if constexpr (kGroups == 1) {
        scales.group[0][half] = scale;
      } else {
        const char* planes = block + kBlock.groups_at * kStripRows + half * kVectorBytes;
        HEARTH_UNROLL for (size_t group = 0; group < kGroups; ++group) {
          const Words quad = read_quad<F.scale_bits, kBlock.group_quads>(planes, group / 4);
          const auto stored = as<Ints>(quad >> group % 4 * 8 & 255);
          scales.group[group][half] = F.codebook == Codebook::None
                                          ? scale * to_floats(stored - F.scale_zero)
                                          : scale * (1.0F / F.scale_divisor) * to_floats(2 * stored + 1);
        }
        if constexpr (F.has_mins) {
          HEARTH_UNROLL for (size_t quad = 0; quad < kGroups / 4; ++quad) {
            scales.min_quads[quad][half] =
                as<Bytes>(read_quad<F.scale_bits, kBlock.group_quads>(planes, kGroups / 4 + quad));
          }
        }
      }
    }
    return scales;
  }

  template <size_t... Index>
  static constexpr Bytes table(std::index_sequence<Index...> /*bytes*/) {
    return Bytes{
        static_cast<uint8_t>(kCodeTables[static_cast<size_t>(F.table)][Index % 16] + kCoding.zero)...};
  }

  HEARTH_INLINE static Words codebook_codes(const char* planes, size_t chunk, size_t quad) {
    constexpr size_t kEntryQuads = F.entry_values / 4;
    const size_t index_quad = chunk * (kChunkQuads / kEntryQuads / 4) + quad / kEntryQuads / 4;
    const size_t shift = quad / kEntryQuads % 4 * 8;
    Words indices = plane_field<8, 0>(planes, index_quad) >> shift & 255;
    if constexpr (kBlock.high_index_bits > 0) {
      const char* high_plane = planes + kBlock.index_quads * kTileBytes;
      indices |= (plane_field<kBlock.high_index_bits, 0>(high_plane, index_quad) >> shift & 255) << 8;
    }
    return gather(kCodebooks[static_cast<size_t>(F.codebook)], indices) >> quad % kEntryQuads * 4 &
           0x0F0F0F0F;
  }

  HEARTH_INLINE static Bytes codes(const char* block, size_t chunk, size_t quad, size_t half) {
    block += half * kVectorBytes;
    const char* planes = block + (kBlock.codes_at + chunk * kBlock.chunk_bytes) * kStripRows;
    Bytes stored;
    if constexpr (F.codebook == Codebook::None) {
      stored = as<Bytes>(read_quad<F.code_bits, kChunkQuads>(planes, quad));
    } else {
      stored = as<Bytes>(codebook_codes(block + kBlock.indices_at * kStripRows, chunk, quad));
      if constexpr (F.code_bits == 1) stored |= as<Bytes>(plane_field<1, 3>(planes, quad));
    }
    if constexpr (F.table != CodeTable::None) {
      constexpr Bytes kTable = table(std::make_index_sequence<kVectorBytes>());
      return look_up(kTable, stored);
    }
    return stored + static_cast<uint8_t>(kCoding.zero - F.zero);
  }
};

template <InputFormat Format, Coding C>
struct Unpacked {
  struct Block {
    Scales<Format> scales;
    Bytes codes[Format.block / 4][2];
  };

  static constexpr InputFormat kFormat = Format;
  static constexpr Coding kCoding = C;
  static constexpr size_t kBlockBytes = sizeof(Block);

  HEARTH_INLINE static const Scales<Format>& scales(const char* block, Scales<Format>& /*storage*/) {
    return reinterpret_cast<const Block*>(block)->scales;
  }
  HEARTH_INLINE static Bytes codes(const char* block, size_t chunk, size_t quad, size_t half) {
    return reinterpret_cast<const Block*>(block)->codes[chunk * kChunkQuads + quad][half];
  }
};

// Where narrow codes gain nothing, all families with the same input format share one unpacked form.
template <Family F>
using UnpackedForm =
    Unpacked<input_format(F), (kDotTakesUnsigned ? Coding{8, F.has_mins ? 0 : 128} : Packed<F>::kCoding)>;

template <Family F>
void unpack_strip(const char* strip, size_t blocks, char* output) {
  using From = Packed<F>;
  using To = UnpackedForm<F>;
  constexpr auto kShift = static_cast<uint8_t>(To::kCoding.zero - From::kCoding.zero);
  auto* block = reinterpret_cast<typename To::Block*>(output);
  for (const auto* end = block + blocks; block < end; ++block, strip += From::kBlockBytes) {
    From::scales(strip, block->scales);
    for (size_t chunk = 0; chunk < F.block / kChunk; ++chunk) {
      // All reads come before any write, so that quads can share what they have in common.
      Bytes codes[kChunkQuads][2];
      HEARTH_UNROLL for (size_t i = 0; i < 2 * kChunkQuads; ++i) codes[i / 2][i % 2] =
          From::codes(strip, chunk, i / 2, i % 2) + kShift;
      HEARTH_UNROLL for (size_t i = 0; i < 2 * kChunkQuads; ++i)
          block->codes[chunk * kChunkQuads + i / 2][i % 2] = codes[i / 2][i % 2];
    }
  }
}

}  // namespace
}  // namespace hearth::cpu
