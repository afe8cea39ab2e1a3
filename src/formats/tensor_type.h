#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace hearth {

// Values are the ids that GGUF files store.
enum class TensorType : uint32_t {
  F32 = 0,
  F16 = 1,
  Q4_0 = 2,
  Q4_1 = 3,
  Q5_0 = 6,
  Q5_1 = 7,
  Q8_0 = 8,
  Q2_K = 10,
  Q3_K = 11,
  Q4_K = 12,
  Q5_K = 13,
  Q6_K = 14,
  IQ4_NL = 20,
  IQ4_XS = 23,
  BF16 = 30,
};

struct TypeInfo {
  TensorType type;
  std::string_view name;
  size_t block_values;
  size_t block_bytes;
};

std::span<const TypeInfo> tensor_types();
const TypeInfo& type_info(TensorType type);

// Both fail with the list of supported types. Names match in any case.
TensorType type_from_id(uint32_t id, std::string_view tensor_name);
TensorType type_from_name(std::string_view name);

inline size_t row_bytes(TensorType type, size_t values) {
  const TypeInfo& info = type_info(type);
  return values / info.block_values * info.block_bytes;
}

}  // namespace hearth
