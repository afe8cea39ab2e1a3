// Compares the engine with what transformers computed for the tiny models in tests/fixtures/models.
#include <algorithm>
#include <cmath>

#include "engine/engine.h"
#include "formats/convert.h"
#include "formats/safetensors.h"
#include "support/decoders.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLogitStep = 16;  // the fixtures keep one logit in so many

std::vector<float> expected(const fs::path& folder, const std::string& name) {
  const MappedFile file(folder / "expected.safetensors");
  const Tensor tensor = parse_safetensors(file.bytes()).at(name);
  std::vector<float> values(tensor.values());
  dequantize(tensor.type, tensor.bytes.data(), values);
  return values;
}

// The differences from the expected logits, rising, in units of those logits' root mean square.
std::vector<float> errors(const fs::path& model, std::optional<TensorType> quant = {}) {
  const fs::path folder = fs::is_directory(model) ? model : model.parent_path();
  const std::vector<float> ids = expected(folder, "tokens");
  const std::vector<Token> tokens(ids.begin(), ids.end());
  const ModelFiles files = open_model(model);
  Engine engine(files, {.threads = 2, .context = 256, .step_rows = 48, .step_outputs = 48, .quant = quant});
  Sequence sequence = engine.new_sequence();

  const std::vector<float> logits = expected(folder, "logits");
  std::vector<float> result;
  for (size_t first = 0; first < tokens.size(); first += engine.step_rows()) {
    const auto part = std::span(tokens).subspan(first, std::min(engine.step_rows(), tokens.size() - first));
    // Leaving some rows out shows whether every buffer that is still needed follows the rest.
    const Feed feed{&sequence, part, part.size() - 3};
    engine.step({&feed, 1});
    for (size_t output = 0; output < feed.outputs; ++output) {
      const size_t kept = logits.size() / tokens.size();
      for (size_t index = 0; index < kept; ++index) {
        const float error =
            engine.logits(output)[index * kLogitStep] - logits[(first + 3 + output) * kept + index];
        result.push_back(std::isnan(error) ? INFINITY : std::abs(error));
      }
    }
  }
  float squares = 0;
  for (const float logit : logits) squares += logit * logit;
  for (float& error : result) error /= std::sqrt(squares / static_cast<float>(logits.size()));
  std::ranges::sort(result);
  return result;
}

class Reference : public ::testing::TestWithParam<std::string> {
 protected:
  const fs::path folder = testing::fixture("models") / GetParam();
};

TEST_P(Reference, CheckpointAndGgufMatchTransformers) {
  for (const fs::path& model : {folder, folder / "model.gguf"}) {
    if (!fs::exists(model)) continue;
    const std::vector<float> sorted = errors(model);
    if (GetParam() == "gpt-oss") {
      // Its MXFP4 experts take 8-bit inputs, whose rounding now and then sends a token to another expert.
      EXPECT_LT(sorted[sorted.size() * 9 / 10], 0.06) << model;
    } else {
      EXPECT_LT(sorted.back(), 0.005) << model;
    }
  }
}

TEST_P(Reference, StaysCloseWhenQuantizedOnTheWayIn) {
  const std::vector<float> sorted = errors(folder, TensorType::Q8_0);
  EXPECT_GT(sorted[sorted.size() / 2], 0.001);
  EXPECT_LT(sorted[sorted.size() / 2], 0.05);
}

// The expected logits come from transformers' layers, put together as the model's makers describe.
TEST(DraftHead, MatchesTransformersLayersAfterPromptsAndRejectedDrafts) {
  const fs::path folder = testing::fixture("models/qwen35");
  const std::vector<float> ids = expected(folder, "tokens");
  const std::vector<Token> tokens(ids.begin(), ids.end());
  const std::vector<float> logits = expected(folder, "draft_logits");
  const size_t kept = logits.size() / tokens.size();
  const ModelFiles files = open_model(folder / "model.gguf");
  Engine engine(files, {.threads = 2, .context = 256, .draft_head = true});
  Sequence sequence = engine.new_sequence();
  for (size_t position = 7; position < tokens.size(); position += 7) {
    std::vector<Token> fed(&tokens[position - 7], &tokens[position]);
    const bool has_drafts = position % 2 == 0;
    if (has_drafts) fed.insert(fed.end(), {1, 2, 3});
    const Feed feed{.sequence = &sequence,
                    .tokens = fed,
                    .outputs = has_drafts ? fed.size() : 0,
                    .has_drafts = has_drafts};
    engine.step({&feed, 1});
    if (has_drafts) engine.accept(sequence, 7);

    std::vector<float> hidden;
    const Feed guess{&sequence, {&tokens[position], 1}};
    engine.guess({&guess, 1}, std::array{&hidden});
    sequence.drop_drafts(position);
    for (size_t index = 0; index < kept; ++index) {
      ASSERT_NEAR(engine.logits(0)[index * kLogitStep], logits[position * kept + index], 0.01) << position;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Decoders, Reference, ::testing::ValuesIn(testing::decoders()), [](const auto& test) {
  std::string name = test.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace hearth
