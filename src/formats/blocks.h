#pragma once

#include <cstdint>
#include <cstring>

#include "formats/family.h"
#include "formats/unaligned.h"

// How each block type lies in a file. Inline, so that loops over blocks are compiled for their type.
namespace hearth {

// One block in its family's terms.
struct Block {
  uint8_t codes[256];
  uint8_t groups[32];  // the group scales, then the group mins
  uint16_t scale;      // 16-bit floats
  uint16_t min_scale;
  uint8_t index_low[64];  // codebook indices
  uint8_t index_high[64];
};

namespace block_layout {

// Most types store fields of `Bits` bits in runs of `Run` bytes: first each byte's lowest field, then each
// byte's next. This reads `Count` fields into bit `Shift` and up of `values`; with no shift, it clears the
// other bits.
template <size_t Bits, size_t Run, size_t Count, size_t Shift = 0>
void read_fields(const uint8_t* __restrict bytes, uint8_t* __restrict values) {
  constexpr size_t kPerByte = 8 / Bits;
#pragma GCC unroll 16
  for (size_t run = 0; run < Count / Run; ++run) {
    for (size_t i = 0; i < Run; ++i) {
      const uint8_t field = bytes[run / kPerByte * Run + i] >> (run % kPerByte * Bits) & ((1 << Bits) - 1);
      values[run * Run + i] = (Shift == 0 ? 0 : values[run * Run + i]) | field << Shift;
    }
  }
}

// Eight bytes, each 0 or 1: the bits of `byte`, the lowest first.
inline uint64_t spread_bits(uint8_t byte) {
  const uint64_t isolated = byte * 0x0101010101010101U & 0x8040201008040201U;
  return (isolated + 0x7F7F7F7F7F7F7F7FU) >> 7 & 0x0101010101010101U;
}

inline void read_bits(const uint8_t* bytes, size_t count, uint8_t* values) {
  for (size_t i = 0; i < count / 8; ++i) store(values + 8 * i, spread_bits(bytes[i]));
}

// Q5_0 and Q5_1: bit i of 32 is bit 4 of code i.
inline void read_fifth_bits(const uint8_t* bytes, uint8_t* codes) {
  for (size_t i = 0; i < 4; ++i)
    store(codes + 8 * i, load<uint64_t>(codes + 8 * i) | spread_bits(bytes[i]) << 4);
}

// Eight signs from the low seven bits: the eighth makes the number of negatives even.
inline void read_seven_signs(uint32_t bits, uint8_t* signs) {
  store(signs, spread_bits((bits & 127) | __builtin_parity(bits & 127) << 7));
}

// IQ2_XXS and IQ3_XXS: a word with the signs and the scale of a group of 32.
inline void read_signs_and_scale(uint32_t word, size_t group, Block& block) {
  for (size_t i = 0; i < 4; ++i) read_seven_signs(word >> 7 * i, block.codes + 32 * group + 8 * i);
  block.groups[group] = word >> 28;
}

// Q4_K and Q5_K: two scales, then eight 6-bit group scales and mins in 12 bytes.
inline void read_k_header(const uint8_t* bytes, Block& block) {
  block.scale = load<uint16_t>(bytes);
  block.min_scale = load<uint16_t>(bytes + 2);
  for (size_t half = 0; half < 2; ++half) {
    const auto first = load<uint32_t>(bytes + 4 + 4 * half);
    const uint32_t second = (load<uint32_t>(bytes + 12) >> 4 * half & 0x0F0F0F0F) | (first >> 2 & 0x30303030);
    store(block.groups + 8 * half, first & 0x3F3F3F3F);
    store(block.groups + 8 * half + 4, second);
  }
}

}  // namespace block_layout

template <TensorType Type>
void read_codebook_block(const uint8_t* bytes, Block& block) {
  using enum TensorType;
  using namespace block_layout;
  block.scale = load<uint16_t>(bytes);
  if constexpr (Type == IQ1_S) {
    std::memcpy(block.index_low, bytes + 2, 32);
    for (size_t group = 0; group < 8; ++group) {
      const auto word = load<uint16_t>(bytes + 34 + 2 * group);
      block.groups[group] = word >> 12 & 7;
      for (size_t i = 0; i < 4; ++i) block.index_high[4 * group + i] = (word >> 3 * i & 7) | word >> 15 << 3;
    }
  } else if constexpr (Type == IQ1_M) {
    std::memcpy(block.index_low, bytes, 32);
    read_fields<4, 1, 32>(bytes + 32, block.index_high);
    block.scale = 0;
    for (size_t part = 0; part < 4; ++part) {  // four group scales, and a quarter of the scale's bits
      const auto word = load<uint16_t>(bytes + 48 + 2 * part);
      for (size_t i = 0; i < 4; ++i) block.groups[4 * part + i] = word >> 3 * i & 7;
      block.scale |= word >> 12 << 4 * part;
    }
  } else if constexpr (Type == IQ2_XXS) {
    for (size_t group = 0; group < 8; ++group) {
      std::memcpy(block.index_low + 4 * group, bytes + 2 + 8 * group, 4);
      read_signs_and_scale(load<uint32_t>(bytes + 6 + 8 * group), group, block);
    }
  } else if constexpr (Type == IQ2_XS) {
    for (size_t i = 0; i < 32; ++i) {
      block.index_low[i] = bytes[2 + 2 * i];
      block.index_high[i] = bytes[3 + 2 * i] & 1;
      read_seven_signs(bytes[3 + 2 * i] >> 1, block.codes + 8 * i);
    }
    read_fields<4, 1, 16>(bytes + 66, block.groups);
  } else if constexpr (Type == IQ2_S) {
    std::memcpy(block.index_low, bytes + 2, 32);
    read_bits(bytes + 34, 256, block.codes);
    read_fields<2, 1, 32>(bytes + 66, block.index_high);
    read_fields<4, 1, 16>(bytes + 74, block.groups);
  } else if constexpr (Type == IQ3_XXS) {
    std::memcpy(block.index_low, bytes + 2, 64);
    for (size_t group = 0; group < 8; ++group)
      read_signs_and_scale(load<uint32_t>(bytes + 66 + 4 * group), group, block);
  } else {
    static_assert(Type == IQ3_S);
    std::memcpy(block.index_low, bytes + 2, 64);
    read_bits(bytes + 66, 64, block.index_high);
    read_bits(bytes + 74, 256, block.codes);
    read_fields<4, 1, 8>(bytes + 106, block.groups);
  }
}

template <TensorType Type>
void read_block(const uint8_t* bytes, Block& block) {
  using enum TensorType;
  using namespace block_layout;
  if constexpr (family_of(Type).codebook != Codebook::None) {
    read_codebook_block<Type>(bytes, block);
  } else if constexpr (Type == Q4_0 || Type == IQ4_NL || Type == Q4_1 || Type == Q5_0 || Type == Q5_1) {
    constexpr Family kFamily = family_of(Type);
    block.scale = load<uint16_t>(bytes);
    if (kFamily.has_mins) block.min_scale = load<uint16_t>(bytes + 2) ^ 0x8000;  // the file adds its min
    bytes += kFamily.has_mins ? 4 : 2;
    read_fields<4, 16, 32>(bytes + (kFamily.code_bits == 5 ? 4 : 0), block.codes);
    if (kFamily.code_bits == 5) read_fifth_bits(bytes, block.codes);
  } else if constexpr (Type == Q8_0) {
    block.scale = load<uint16_t>(bytes);
    for (size_t i = 0; i < 32; i += 8)
      store(block.codes + i, load<uint64_t>(bytes + 2 + i) ^ 0x8080808080808080U);
  } else if constexpr (Type == MXFP4) {
    block.scale = bytes[0] < 2 ? 0x20 << bytes[0] : (bytes[0] - 1) << 7;  // 2 ^ (byte - 128)
    read_fields<4, 16, 32>(bytes + 1, block.codes);
  } else if constexpr (Type == Q2_K) {
    read_fields<4, 16, 32>(bytes, block.groups);
    read_fields<2, 32, 256>(bytes + 16, block.codes);
    block.scale = load<uint16_t>(bytes + 80);
    block.min_scale = load<uint16_t>(bytes + 82);
  } else if constexpr (Type == Q3_K) {
    read_fields<2, 32, 256>(bytes + 32, block.codes);
    read_fields<1, 32, 256, 2>(bytes, block.codes);
    read_fields<4, 8, 16>(bytes + 96, block.groups);
    read_fields<2, 4, 16, 4>(bytes + 104, block.groups);
    block.scale = load<uint16_t>(bytes + 108);
  } else if constexpr (Type == Q4_K) {
    read_k_header(bytes, block);
    read_fields<4, 32, 256>(bytes + 16, block.codes);
  } else if constexpr (Type == Q5_K) {
    read_k_header(bytes, block);
    read_fields<4, 32, 256>(bytes + 48, block.codes);
    read_fields<1, 32, 256, 4>(bytes + 16, block.codes);
  } else if constexpr (Type == Q6_K) {
    read_fields<4, 64, 256>(bytes, block.codes);
    read_fields<2, 32, 256, 4>(bytes + 128, block.codes);
    for (size_t i = 0; i < 16; ++i) block.groups[i] = bytes[192 + i] ^ 0x80;
    block.scale = load<uint16_t>(bytes + 208);
  } else {
    static_assert(Type == IQ4_XS);
    block.scale = load<uint16_t>(bytes);
    read_fields<4, 1, 8>(bytes + 4, block.groups);
    read_fields<2, 1, 8, 4>(bytes + 2, block.groups);
    read_fields<4, 16, 256>(bytes + 8, block.codes);
  }
}

}  // namespace hearth
