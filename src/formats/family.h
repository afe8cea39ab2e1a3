#pragma once

#include <cstddef>
#include <cstdint>

#include "formats/tensor_type.h"

namespace hearth {

// The 16 signed values that a type's 4-bit codes stand for, where they are not evenly spaced.
enum class CodeTable : uint8_t { None, NonLinear, Fp4 };

// The constants are part of the GGUF format (ggml, MIT licence). Fp4 holds twice the E2M1 values.
constexpr int8_t kCodeTables[][16] = {
    {},
    {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
    {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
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
};

[[gnu::always_inline]] constexpr bool is_float(TensorType type) {
  return type == TensorType::F32 || type == TensorType::F16 || type == TensorType::BF16;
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
    default:
      return {};
  }
}

}  // namespace hearth
