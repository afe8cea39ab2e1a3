#include <algorithm>
#include <bit>

#include "base/error.h"
#include "formats/convert.h"
#include "formats/family.h"
#include "formats/half.h"
#include "formats/unaligned.h"

namespace hearth {
namespace {

using enum TensorType;

constexpr size_t kBlock = 32;

constexpr bool is_quantizable(TensorType type) {
  return is_float(type) || (family_of(type).block == kBlock && family_of(type).table == CodeTable::None);
}

float inverse(float scale) { return scale == 0 ? 0 : 1 / scale; }

// Compared as integers, so that it vectorizes and a NaN wins.
float largest_magnitude(const float* values) {
  int32_t largest = 0;
  for (size_t i = 0; i < kBlock; ++i)
    largest = std::max(largest, std::bit_cast<int32_t>(values[i]) & 0x7FFFFFFF);
  return std::bit_cast<float>(largest);
}

// Nearest integer, for magnitudes under 2 ^ 22. Anything else gives some integer rather than undefined
// behaviour.
int32_t nearest(float value) { return (std::bit_cast<int32_t>(value + 0x1.8p23F) & 0x7FFFFF) - 0x400000; }

void quantize_8_bits(const float* __restrict values, char* __restrict bytes) {
  const float scale = largest_magnitude(values) / 127;
  const float factor = inverse(scale);
  store(bytes, float_to_f16(scale));
  for (size_t i = 0; i < kBlock; ++i) bytes[2 + i] = static_cast<char>(nearest(values[i] * factor));
}

template <Family F>
void quantize_4_or_5_bits(const float* values, char* bytes) {
  constexpr int kLargestCode = (1 << F.code_bits) - 1;
  const auto [low, high] = std::ranges::minmax(std::span(values, kBlock));
  // Without a min, the value of largest magnitude takes the code -zero, which has no positive twin.
  float scale = F.has_mins ? (high - low) / kLargestCode : (high > -low ? high : low) / -F.zero;
  if (std::isnan(largest_magnitude(values))) scale = NAN;
  const float min = F.has_mins ? low : 0;
  const float factor = inverse(scale);
  uint8_t codes[kBlock];
  for (size_t i = 0; i < kBlock; ++i) {
    codes[i] = std::clamp(nearest((values[i] - min) * factor) + F.zero, 0, kLargestCode);
  }

  store(bytes, float_to_f16(scale));
  if (F.has_mins) store(bytes + 2, float_to_f16(min));
  bytes += F.has_mins ? 4 : 2;
  if (F.code_bits == 5) {
    uint32_t fifth_bits = 0;
    for (size_t i = 0; i < kBlock; ++i) fifth_bits |= static_cast<uint32_t>(codes[i] >> 4) << i;
    store(bytes, fifth_bits);
    bytes += sizeof fifth_bits;
  }
  for (size_t i = 0; i < kBlock / 2; ++i) bytes[i] = static_cast<char>((codes[i] & 15) | codes[i + 16] << 4);
}

[[noreturn]] void fail_to_quantize(std::string_view name) {
  std::string names;
  for (const TypeInfo& info : kTensorTypes) {
    if (is_quantizable(info.type)) names += fmt::format("{}{}", names.empty() ? "" : ", ", info.name);
  }
  fail("cannot quantize to {}; choose one of {}, or load a GGUF of that type", name, names);
}

}  // namespace

void require_quantizable(TensorType type) {
  if (!is_quantizable(type)) fail_to_quantize(type_info(type).name);
}

TensorType quant_from_name(std::string_view name) {
  try {
    const TensorType type = type_from_name(name);
    require_quantizable(type);
    return type;
  } catch (const Error&) {
    fail_to_quantize(name);
  }
}

void quantize(TensorType type, std::span<const float> values, char* bytes) {
  visit_type(type, [=]<TensorType Type>() {
    if constexpr (Type == F32) {
      std::memcpy(bytes, values.data(), values.size_bytes());
    } else if constexpr (is_float(Type)) {
      for (size_t i = 0; i < values.size(); ++i) {
        store(bytes + 2 * i, Type == F16 ? float_to_f16(values[i]) : float_to_bf16(values[i]));
      }
    } else if constexpr (is_quantizable(Type)) {
      const size_t block_bytes = type_info(Type).block_bytes;
      for (size_t i = 0; i < values.size() / kBlock; ++i) {
        if constexpr (Type == Q8_0) {
          quantize_8_bits(&values[i * kBlock], bytes + i * block_bytes);
        } else {
          quantize_4_or_5_bits<family_of(Type)>(&values[i * kBlock], bytes + i * block_bytes);
        }
      }
    }
  });
}

}  // namespace hearth
