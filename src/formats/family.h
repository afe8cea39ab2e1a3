#pragma once

#include <cstddef>
#include <cstdint>

#include "formats/codebooks.h"
#include "formats/tensor_type.h"

namespace hearth {

// The 16 signed values that a type's 4-bit codes stand for, where they are not evenly spaced.
enum class CodeTable : uint8_t { None, NonLinear, Fp4, Iq2, Iq3Xxs, Iq3S, Iq1 };

// The constants are part of the GGUF format (ggml, MIT licence). Fp4 holds twice the E2M1 values.
constexpr int8_t kCodeTables[][16] = {
    {},
    {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
    {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
    {8, 25, 43, 0, 0, 0, 0, 0, -8, -25, -43},
    {4, 12, 20, 28, 36, 44, 52, 62, -4, -12, -20, -28, -36, -44, -52, -62},
    {1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15},
    {-7, 1, 9, 0, 0, 0, 0, 0, -9, -1, 7},  // eighths: -1, 0 and 1, moved up or down by one eighth
};

// What a block type means, whatever its layout in a file:
//
//   value = scale * (group scale - scale_zero) * (code - zero, or table[code]) - min_scale * group min
//
// A block of 32 values is one group, whose group scale and group min are 1.
struct Family {
  size_t block = 32;  // values; 32 or 256
  size_t group = 32;  // values that share a group scale; 16 or 32
  size_t code_bits = 0;
  int zero = 0;  // 0 or a power of two
  CodeTable table = CodeTable::None;
  size_t scale_bits = 0;  // of each group scale and group min
  int scale_zero = 0;
  bool has_mins = false;
  bool scale_is_bf16 = false;  // otherwise F16

  // With a codebook, its entries give the table's codes, and a stored code is only bit 3 of that: the sign.
  // Group scales then stand for odd numbers: (2 * group scale + 1) / scale_divisor.
  Codebook codebook = Codebook::None;
  size_t index_bits = 0;
  size_t entry_values = 8;
  int scale_divisor = 1;
};

[[gnu::always_inline]] constexpr bool is_float(TensorType type) {
  return type == TensorType::F32 || type == TensorType::F16 || type == TensorType::BF16;
}

[[gnu::always_inline]] constexpr Family codebook_family(Codebook codebook, size_t index_bits, CodeTable table,
                                                        size_t group) {
  const bool is_iq3 = table == CodeTable::Iq3Xxs || table == CodeTable::Iq3S;
  return {.block = 256,
          .group = group,
          .code_bits = table == CodeTable::Iq1 ? 0U : 1U,
          .table = table,
          .scale_bits = 4,
          .codebook = codebook,
          .index_bits = index_bits,
          .entry_values = is_iq3 ? 4U : 8U,
          .scale_divisor = table == CodeTable::Iq3S ? 1 : (is_iq3 ? 4 : 8)};
}

[[gnu::always_inline]] constexpr Family family_of(TensorType type) {
  using enum TensorType;
  switch (type) {
    case Q4_0:
      return {.code_bits = 4, .zero = 8};
    case Q4_1:
      return {.code_bits = 4, .has_mins = true};
    case Q5_0:
      return {.code_bits = 5, .zero = 16};
    case Q5_1:
      return {.code_bits = 5, .has_mins = true};
    case Q8_0:
      return {.code_bits = 8, .zero = 128};
    case IQ4_NL:
      return {.code_bits = 4, .table = CodeTable::NonLinear};
    case MXFP4:
      return {.code_bits = 4, .table = CodeTable::Fp4, .scale_is_bf16 = true};
    case Q2_K:
      return {.block = 256, .group = 16, .code_bits = 2, .scale_bits = 4, .has_mins = true};
    case Q3_K:
      return {.block = 256, .group = 16, .code_bits = 3, .zero = 4, .scale_bits = 6, .scale_zero = 32};
    case Q4_K:
      return {.block = 256, .code_bits = 4, .scale_bits = 6, .has_mins = true};
    case Q5_K:
      return {.block = 256, .code_bits = 5, .scale_bits = 6, .has_mins = true};
    case Q6_K:
      return {.block = 256, .group = 16, .code_bits = 6, .zero = 32, .scale_bits = 8, .scale_zero = 128};
    case IQ4_XS:
      return {.block = 256, .code_bits = 4, .table = CodeTable::NonLinear, .scale_bits = 6, .scale_zero = 32};
    case IQ1_S:
      return codebook_family(Codebook::Iq1, 12, CodeTable::Iq1, 32);
    case IQ1_M:
      return codebook_family(Codebook::Iq1, 12, CodeTable::Iq1, 16);
    case IQ2_XXS:
      return codebook_family(Codebook::Iq2Xxs, 8, CodeTable::Iq2, 32);
    case IQ2_XS:
      return codebook_family(Codebook::Iq2Xs, 9, CodeTable::Iq2, 16);
    case IQ2_S:
      return codebook_family(Codebook::Iq2S, 10, CodeTable::Iq2, 16);
    case IQ3_XXS:
      return codebook_family(Codebook::Iq3Xxs, 8, CodeTable::Iq3Xxs, 32);
    case IQ3_S:
      return codebook_family(Codebook::Iq3S, 9, CodeTable::Iq3S, 32);
    default:
      return {};
  }
}

}  // namespace hearth
