#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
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
  IQ2_XXS = 16,
  IQ2_XS = 17,
  IQ3_XXS = 18,
  IQ1_S = 19,
  IQ4_NL = 20,
  IQ3_S = 21,
  IQ2_S = 22,
  IQ4_XS = 23,
  IQ1_M = 29,
  Bytes = 24,  // a part of a checkpoint's MXFP4 matrix; not in kTensorTypes, as nothing computes with it
  BF16 = 30,
  MXFP4 = 39,
};

struct TypeInfo {
  TensorType type;
  std::string_view name;
  size_t block_values;
  size_t block_bytes;
};

constexpr TypeInfo kTensorTypes[] = {
    {TensorType::F32, "F32", 1, 4},
    {TensorType::F16, "F16", 1, 2},
    {TensorType::BF16, "BF16", 1, 2},
    {TensorType::Q8_0, "Q8_0", 32, 34},
    {TensorType::Q4_0, "Q4_0", 32, 18},
    {TensorType::Q4_1, "Q4_1", 32, 20},
    {TensorType::Q5_0, "Q5_0", 32, 22},
    {TensorType::Q5_1, "Q5_1", 32, 24},
    {TensorType::Q2_K, "Q2_K", 256, 84},
    {TensorType::Q3_K, "Q3_K", 256, 110},
    {TensorType::Q4_K, "Q4_K", 256, 144},
    {TensorType::Q5_K, "Q5_K", 256, 176},
    {TensorType::Q6_K, "Q6_K", 256, 210},
    {TensorType::IQ1_S, "IQ1_S", 256, 50},
    {TensorType::IQ1_M, "IQ1_M", 256, 56},
    {TensorType::IQ2_XXS, "IQ2_XXS", 256, 66},
    {TensorType::IQ2_XS, "IQ2_XS", 256, 74},
    {TensorType::IQ2_S, "IQ2_S", 256, 82},
    {TensorType::IQ3_XXS, "IQ3_XXS", 256, 98},
    {TensorType::IQ3_S, "IQ3_S", 256, 110},
    {TensorType::IQ4_NL, "IQ4_NL", 32, 18},
    {TensorType::IQ4_XS, "IQ4_XS", 256, 136},
    {TensorType::MXFP4, "MXFP4", 32, 17},
};

const TypeInfo& type_info(TensorType type);

// Calls visit.template operator()<type>(), so that code can be compiled once for each type.
template <size_t Index = 0, class Visit>
void visit_type(TensorType type, const Visit& visit) {
  if constexpr (Index < std::size(kTensorTypes)) {
    constexpr TensorType kType = kTensorTypes[Index].type;
    type == kType ? visit.template operator()<kType>() : visit_type<Index + 1>(type, visit);
  }
}

// Both fail with the list of supported types. Names match in any case.
TensorType type_from_id(uint32_t id, std::string_view tensor_name);
TensorType type_from_name(std::string_view name);

inline size_t row_bytes(TensorType type, size_t values) {
  const TypeInfo& info = type_info(type);
  return values / info.block_values * info.block_bytes;
}

}  // namespace hearth
