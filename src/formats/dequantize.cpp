#include "formats/blocks.h"
#include "formats/convert.h"
#include "formats/half.h"

namespace hearth {
namespace {

template <Family F>
int code_value(const Block& block, size_t i) {
  if (F.table == CodeTable::None) return block.codes[i] - F.zero;
  size_t code = block.codes[i];
  if (F.codebook != Codebook::None) {
    const size_t index = block.index_low[i / F.entry_values] | block.index_high[i / F.entry_values] << 8;
    code = code << 3 |
           (kCodebooks[static_cast<size_t>(F.codebook)][index] >> codebook_shift(i % F.entry_values) & 15);
  }
  return kCodeTables[static_cast<size_t>(F.table)][code];
}

template <Family F>
void dequantize_block(const Block& block, float* values) {
  constexpr size_t kGroups = F.block / F.group;
  for (size_t group = 0; group < kGroups; ++group) {
    float scale = F.scale_is_bf16 ? bf16_to_float(block.scale) : f16_to_float(block.scale);
    float min = F.has_mins ? f16_to_float(block.min_scale) : 0.0F;
    if (F.codebook != Codebook::None) {
      scale *= static_cast<float>(2 * block.groups[group] + 1) / F.scale_divisor;
    } else if (kGroups > 1) {
      scale *= static_cast<float>(block.groups[group] - F.scale_zero);
    }
    if (kGroups > 1 && F.has_mins) min *= block.groups[kGroups + group];
    for (size_t i = group * F.group; i < (group + 1) * F.group; ++i) {
      values[i] = scale * static_cast<float>(code_value<F>(block, i)) - min;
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
        dequantize_block<family_of(Type)>(block, &values[i * info.block_values]);
      }
    }
  });
}

}  // namespace hearth
