#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/math.h"

// Kernels that take one row of activations: norms, and encoding for a product.
namespace hearth::cpu {
namespace {

inline void normalize(const NormTask& task, const float* input, size_t count, float* output) {
  float mean = 0;
  float factor = 1;
  if (task.centered) {
    Floats sums{};
    for (size_t at = 0; at < count; at += kLanes) sums += read_first(input + at, count - at);
    mean = across(sums, kAdd)[0] / static_cast<float>(count);
    sums = Floats{};
    for (size_t at = 0; at < count; at += kLanes) {
      const Floats part = read_first(input + at, count - at) - mean;
      sums = kLaneNumbers < static_cast<int32_t>(count - at) ? fma(part, part, sums) : sums;
    }
    factor = 1 / __builtin_sqrtf(across(sums, kAdd)[0] / static_cast<float>(count) + task.epsilon);
  } else if (task.enabled) {
    factor = 1 / __builtin_sqrtf(sum_of_squares(input, count) / static_cast<float>(count) + task.epsilon);
  }
  const auto apply =
      [ task, input, output, mean, factor ](size_t at, size_t lanes) __attribute__((always_inline)) {
    Floats values = (read_first(input + at, lanes) - mean) * factor;
    if (task.weight != nullptr) values *= read_first(task.weight + at, lanes);
    if (task.bias != nullptr) values += read_first(task.bias + at, lanes);
    deliver(task.combine, values * task.scale, output + at, lanes);
  };
  const size_t whole = count / kLanes * kLanes;
  for (size_t at = 0; at < whole; at += kLanes) apply(at, kLanes);
  if (whole < count) apply(whole, count - whole);
}

template <InputFormat Format>
void encode_blocks(const float* input, size_t count, char* output) {
  constexpr size_t kGroups = Format.block / Format.group;
  for (const float* end = input + count; input < end;
       input += Format.block, output += input_block_bytes(Format)) {
    const float largest = largest_magnitude(input, Format.block);
    const float scale = largest * (1.0F / 127);
    const Floats factor = splat(127 / greater(largest, 1e-30F));
    write(output + Format.block, scale);
    char* sums = output + Format.block + sizeof scale;
    for (size_t group = 0; group < kGroups; ++group) {
      Words lane_sums{};
      HEARTH_UNROLL for (size_t i = 0; i < Format.group; i += kLanes) {
        const size_t at = group * Format.group + i;
        const Ints codes = round_product(read<Floats>(input + at), factor);
        write(output + at, __builtin_convertvector(__builtin_convertvector(codes, LaneShorts), LaneBytes));
        lane_sums += as<Words>(codes);
      }
      const uint32_t sum = across(lane_sums, kAdd)[0];
      if constexpr (!Format.for_mins) {
        write(sums + 4 * group, sum * -128U);
      } else if constexpr (kGroups == 1) {
        write(sums, scale * static_cast<float>(as<int32_t>(sum)));
      } else {
        sums[group] = static_cast<char>(sum >> 7);
        sums[kGroups + group] = static_cast<char>(sum & 127);
      }
    }
  }
}

template <size_t Block, size_t Group>
void encode_blocks(bool for_mins, const float* input, size_t count, char* output) {
  if (for_mins) return encode_blocks<InputFormat{Block, Group, true}>(input, count, output);
  encode_blocks<InputFormat{Block, Group, false}>(input, count, output);
}

inline void encode(InputFormat format, const float* input, size_t count, char* output) {
  if (format.block == 0) {
    __builtin_memcpy(output, input, count * sizeof(float));
  } else if (format.block == 32) {
    encode_blocks<32, 32>(format.for_mins, input, count, output);
  } else if (format.group == 32) {
    encode_blocks<256, 32>(format.for_mins, input, count, output);
  } else {
    encode_blocks<256, 16>(format.for_mins, input, count, output);
  }
}

}  // namespace
}  // namespace hearth::cpu
