// What becomes of settings and tensors. The results of the plans are tested in engine/reference_test.cpp.
#include "models/model.h"

#include <cmath>

#include "base/json.h"
#include "support/files.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;
using testing::FailsWith;

// A fixture's checkpoint, with a JSON merge patch applied to its config.json.
class Patched {
 public:
  explicit Patched(const std::string& name, std::string_view patch = "{}") {
    const fs::path source = testing::fixture(name.find('/') == name.npos ? "models/" + name : name);
    Json config = read_json_file(source / "config.json");
    config.merge_patch(parse_json(patch, "the patch"));
    folder_.write("config.json", config.dump());
    fs::create_symlink(source / "model.safetensors", folder_.path() / "model.safetensors");
    files = open_model(folder_.path());
  }

  Model build(size_t context = 0) const { return build_model(files, {}, context); }

  ModelFiles files;

 private:
  testing::TemporaryFolder folder_;
};

template <class Kind>
std::vector<Kind> ops_of(const Model& model) {
  std::vector<Kind> found;
  for (const Op& op : model.plan.ops) {
    if (const Kind* kind = std::get_if<Kind>(&op)) found.push_back(*kind);
  }
  return found;
}

std::vector<size_t> windows(const Model& model) {
  std::vector<size_t> result;
  for (const CacheShape& cache : model.plan.caches) result.push_back(cache.window);
  return result;
}

TEST(Model, RefusesSettingsThatItCannotHonour) {
  constexpr const char* kCases[][3] = {
      {"llama", R"({"model_type": "mamba"})", "'mamba' is not supported; supported ones are bert, gemma3"},
      {"llama", R"({"hidden_act": "relu"})", "hidden_act in config.json is 'relu'"},
      {"llama", R"({"rope_scaling": {"rope_type": "dynamic"}})", "'dynamic'; supported values are"},
      {"llama", R"({"quantization_config": {"quant_method": "awq"}})", "'awq'"},
      {"llama", R"({"is_causal": false})", "is_causal"},
      {"llama", R"({"num_hidden_layers": 1})",
       "model.layers.1.input_layernorm.weight, that its architecture"},
      {"llama", R"({"num_hidden_layers": 3})", "lacks the tensor layers.2."},
      {"llama", R"({"num_key_value_heads": 3})", "do not divide"},
      {"llama", R"({"tie_word_embeddings": false})", "lacks the tensor lm_head.weight"},
      {"qwen2", R"({"use_sliding_window": true})", "use_sliding_window"},
      {"mistral", R"({"layer_types": []})", "layer_types"},
      {"mixtral", R"({"num_experts_per_tok": 5})", "from 1 to 4"},
      {"mixtral", R"({"num_local_experts": 65537})", "from 0 to 65536"},
      {"qwen35", R"({"text_config": {"layer_types": ["full_attention"]}})", "has 1 entries, but needs 3"},
      {"qwen35", R"({"text_config": {"layer_types": ["mamba"]}})", "holds \"mamba\""},
      {"qwen35", R"({"text_config": {"linear_num_key_heads": 4}})", "do not divide"},
      {"gemma3", R"({"text_config": {"use_bidirectional_attention": true}})", "use_bidirectional_attention"},
      {"gemma3", R"({"text_config": {"attn_logit_softcapping": 50}})", "attn_logit_softcapping"},
      {"gemma4", R"({"text_config": {"num_kv_shared_layers": 3}})", "no layer of its kind"},
      {"gpt-oss", R"({"swiglu_limit": 10})", "is 10, but only 7 is supported"},
      {"gpt-oss", R"({"intermediate_size": 32})", "gate_up_proj_blocks has the shape"},
      {"gpt2", R"({"scale_attn_by_inverse_layer_idx": true})", "scale_attn_by_inverse_layer_idx"},
      {"phi3", R"({"rope_scaling": {"long_factor": [1, 2]}})", "has 2 entries, but needs 6"},
      {"embedders/bert", R"({"position_embedding_type": "relative_key"})", "'relative_key'"},
      {"embedders/xlm-roberta", R"({"pad_token_id": 127})", "only 128 rows"},
  };
  for (const auto& [name, patch, words] : kCases) {
    const Patched model(name, patch);
    EXPECT_THAT([&] { model.build(); }, FailsWith(words)) << patch;
  }
}

TEST(Model, LongRopeChoosesItsDivisorsByTheContext) {
  const Patched checkpoint("phi3");
  const ModelFiles gguf = open_model(testing::fixture("models/phi3/model.gguf"));
  for (const ModelFiles* files : {&checkpoint.files, &gguf}) {
    EXPECT_FLOAT_EQ(build_model(*files, {}, 64).plan.rotations[0].frequencies[0], 1);
    EXPECT_FLOAT_EQ(build_model(*files, {}, 65).plan.rotations[0].frequencies[0], 1 / 1.2F);
  }
}

TEST(Model, OnlyLayersWithAWindowKeepOne) {
  using Windows = std::vector<size_t>;
  EXPECT_EQ(windows(Patched("gemma3").build()), Windows({20, 20, 20, 20, 20, 0, 20}));
  EXPECT_EQ(windows(Patched("gemma3", R"({"text_config": {"sliding_window_pattern": 3}})").build()),
            Windows({20, 20, 0, 20, 20, 0, 20}));
  EXPECT_EQ(windows(Patched("gemma4").build()), Windows({20, 0}));  // the other two layers share these
  EXPECT_EQ(windows(Patched("phi3", R"({"sliding_window": 100})").build()), Windows({100, 100}));
  EXPECT_EQ(windows(Patched("phi3", R"({"sliding_window": 100})").build(100)), Windows({0, 0}));
}

TEST(Model, ReadsSettingsThatTheFixturesLeaveAtTheUsualValue) {
  const Patched gemma("gemma3", R"({"text_config": {"query_pre_attn_scalar": 25}})");
  EXPECT_FLOAT_EQ(ops_of<Attention>(gemma.build())[0].score_scale, 0.2F);
  const Patched qwen("qwen3moe", R"({"norm_topk_prob": null})");
  EXPECT_FALSE(ops_of<Experts>(qwen.build())[0].renormalize);
}

TEST(Model, KeepsTheOpsOfALayerFew) {
  // Besides the layers there are the embedding, the choice of outputs and the head.
  EXPECT_EQ(Patched("llama").build().plan.ops.size(), 3 + 2 * (3 + 2));
  EXPECT_EQ(Patched("qwen35moe").build().plan.ops.size(), 3 + (4 + 3) + (3 + 3));
}

}  // namespace
}  // namespace hearth
