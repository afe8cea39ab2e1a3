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

// Q5_0 and Q5_1: bit i of 32 is bit 4 of code i.
inline void read_fifth_bits(const uint8_t* bytes, uint8_t* codes) {
  for (size_t i = 0; i < 4; ++i) {
    const uint64_t isolated = bytes[i] * 0x0101010101010101U & 0x8040201008040201U;
    const uint64_t fifth = (isolated + 0x7F7F7F7F7F7F7F7FU) >> 3 & 0x1010101010101010U;
    store(codes + 8 * i, load<uint64_t>(codes + 8 * i) | fifth);
  }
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
void read_block(const uint8_t* bytes, Block& block) {
  using enum TensorType;
  using namespace block_layout;
  if constexpr (Type == Q4_0 || Type == IQ4_NL || Type == Q4_1 || Type == Q5_0 || Type == Q5_1) {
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
