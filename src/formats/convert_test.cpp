#include "formats/convert.h"

#include <cmath>

#include "formats/half.h"
#include "formats/model_files.h"
#include "support/files.h"

namespace hearth {
namespace {

// HEARTH_TYPES_FILE names a larger file of the same kind, which reaches every codebook entry.
const TensorTable& reference() {
  const char* larger = std::getenv("HEARTH_TYPES_FILE");
  static const ModelFiles files =
      open_model(larger != nullptr ? larger : testing::fixture("types/types.gguf"));
  return files.tensors;
}

std::vector<float> values_of(const Tensor& tensor) {
  std::vector<float> values(tensor.values());
  dequantize(tensor.type, tensor.bytes.data(), values);
  return values;
}

TEST(Convert, EveryTypeDequantizesExactlyAsTheGgufPackageDoes) {
  for (const TypeInfo& info : kTensorTypes) {
    const std::string name(info.name);
    ASSERT_EQ(reference().at(name).type, info.type);
    EXPECT_EQ(values_of(reference().at(name)), values_of(reference().at(name + ".values"))) << name;
  }
}

TEST(Convert, QuantizesAsTheGgufPackageDoes) {
  const std::vector<float> source = values_of(reference().at("source"));
  size_t checked = 0;
  for (const TypeInfo& info : kTensorTypes) {
    const auto expected = reference().find(std::string(info.name) + ".written");
    if (expected == reference().end()) continue;
    std::string bytes(expected->second.bytes.size(), '\0');
    quantize(info.type, source, bytes.data());
    EXPECT_EQ(bytes, expected->second.bytes) << info.name;
    ++checked;
  }
  EXPECT_EQ(checked, 7);
}

TEST(Convert, QuantizingKeepsDamageVisible) {
  for (const TensorType type : {TensorType::Q8_0, TensorType::Q4_0, TensorType::Q5_1, TensorType::F16}) {
    std::vector<float> values(32, 1.0F);
    values[5] = NAN;
    std::string bytes(row_bytes(type, values.size()), '\0');
    quantize(type, values, bytes.data());
    dequantize(type, bytes.data(), values);
    EXPECT_TRUE(std::isnan(values[5])) << type_info(type).name;
  }
}

TEST(Convert, EveryHalfSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    if (const float value = f16_to_float(bits); !std::isnan(value)) {
      ASSERT_EQ(float_to_f16(value), bits);
    }
  }
}

TEST(Convert, NamesTheTypesThatItCanWrite) {
  EXPECT_THAT([] { require_quantizable(TensorType::IQ2_S); }, testing::FailsWith("Q8_0, Q4_0"));
}

}  // namespace
}  // namespace hearth
