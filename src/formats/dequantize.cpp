#include "formats/blocks.h"
#include "formats/convert.h"
#include "formats/half.h"

namespace hearth {
namespace {

template <TensorType Type>
void dequantize_block(const Block& block, float* values) {
  constexpr Family kFamily = family_of(Type);
  constexpr size_t kGroups = kFamily.block / kFamily.group;
  for (size_t group = 0; group < kGroups; ++group) {
    float scale = kFamily.scale_is_bf16 ? bf16_to_float(block.scale) : f16_to_float(block.scale);
    float min = kFamily.has_mins ? f16_to_float(block.min_scale) : 0.0F;
    if (kGroups > 1) scale *= static_cast<float>(block.groups[group] - kFamily.scale_zero);
    if (kGroups > 1 && kFamily.has_mins) min *= block.groups[kGroups + group];
    for (size_t i = group * kFamily.group; i < (group + 1) * kFamily.group; ++i) {
      const int code = kFamily.table == CodeTable::None
                           ? block.codes[i] - kFamily.zero
                           : kCodeTables[static_cast<size_t>(kFamily.table)][block.codes[i]];
      values[i] = scale * static_cast<float>(code) - min;
    }
  }
}

}  // namespace

void dequantize(TensorType type, const char* bytes, std::span<float> values) {
  visit_type(type, [=]<TensorType Type>() {
    if constexpr (Type == TensorType::F32) {
      std::memcpy(values.data(), bytes, values.size_bytes());
    } else if constexpr (is_float(Type)) {
      for (size_t i = 0; i < values.size(); ++i) {
        const auto bits = load<uint16_t>(bytes + 2 * i);
        values[i] = Type == TensorType::F16 ? f16_to_float(bits) : bf16_to_float(bits);
      }
    } else {
      const TypeInfo& info = type_info(Type);
      Block block{};
      for (size_t i = 0; i < values.size() / info.block_values; ++i) {
        read_block<Type>(reinterpret_cast<const uint8_t*>(bytes) + i * info.block_bytes, block);
        dequantize_block<Type>(block, &values[i * info.block_values]);
      }
    }
  });
}

}  // namespace hearth
