// Llama and the decoders that differ from it only in details.
#include "base/error.h"
#include "models/architectures.h"

namespace hearth {
namespace {

constexpr Key kSharpening = {"attention.temperature_scale",
                             "rope_parameters.llama_4_scaling_beta|rope_scaling.llama_4_scaling_beta"};

constexpr TensorName kPhi3Names[] = {
    {"blk.#.attn_qkv", "layers.#.self_attn.qkv_proj"},
    {"blk.#.ffn_up", "layers.#.mlp.gate_up_proj"},
};

// The prompt that Qwen's rerankers were trained with, with their default instruction.
constexpr std::string_view kQwen3RankPrompt =
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
    "Instruct provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n<|im_start|>user\n"
    "<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n"
    "<Query>: {query}\n<Document>: {document}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n";

struct Variant {
  bool adjacent_pairs = false;
  bool head_norms = false;
  size_t window = 0;  // of every layer
};

void build(Builder& model, Variant variant) {
  model.settings.require({"", "use_sliding_window"}, 0);
  const Activation activation = model.activation(Activation::Silu);
  const bool has_experts = model.settings.count(keys::kExperts, 0, limits::kExperts, 0) > 0;
  Rotation rotation = model.rotation(model.head_size());
  rotation.adjacent_pairs = variant.adjacent_pairs;

  model.embed_tokens();
  for (model.layer = 0; model.layer < model.layers; ++model.layer) {
    Attention attention = model.attention_over(model.add_cache(variant.window));
    attention.rotation = model.plan.add(rotation);
    attention.sharpening = model.settings.real(kSharpening, 0);
    if (attention.sharpening != 0) attention.sharpening_period = model.original_context();
    if (variant.head_norms) model.add_head_norms(attention);
    model.attention(attention);
    // A model with experts may have some layers without.
    if (has_experts && !model.weights.has(model.in_layer("ffn_up.weight"))) {
      model.mixture(model.experts(activation));
    } else {
      model.gated_feed_forward(activation);
    }
  }
  model.output_head();
}

// Converting these to GGUF reorders the rows of each query and key head, so that pairs are neighbours.
void build_llama(Builder& model) { build(model, {.adjacent_pairs = !model.is_checkpoint}); }

void build_mistral(Builder& model) {
  if (model.settings.has(keys::kWindowLayers))
    fail("Mistral with {} is not supported", model.settings.name(keys::kWindowLayers));
  build(model, {.adjacent_pairs = !model.is_checkpoint, .window = model.window()});
}

void build_phi3(Builder& model) { build(model, {.window = model.window()}); }

void build_qwen2(Builder& model) { build(model, {}); }

void build_qwen3(Builder& model) {
  model.rank_prompt = kQwen3RankPrompt;
  build(model, {.head_norms = true});
}

}  // namespace

const Architecture kLlama = {
    "llama", {"llama"}, build_llama, R"({"rms_norm_eps": 1e-6, "max_position_embeddings": 2048})"};
const Architecture kMistral = {
    "llama", {"mistral"}, build_mistral, R"({"rms_norm_eps": 1e-6, "sliding_window": 4096})"};
const Architecture kMixtral = {
    "llama", {"mixtral"}, build_mistral, R"({"rms_norm_eps": 1e-5, "rope_theta": 1e6})"};
const Architecture kMistral3 = {
    "mistral3", {"ministral3"}, build_mistral, R"({"rms_norm_eps": 1e-5, "head_dim": 128})"};
const Architecture kPhi3 = {"phi3", {"phi3"}, build_phi3, R"({"rms_norm_eps": 1e-5})", kPhi3Names};
const Architecture kQwen2 = {"qwen2", {"qwen2"}, build_qwen2, R"({"rms_norm_eps": 1e-6})"};
const Architecture kQwen3 = {"qwen3", {"qwen3"}, build_qwen3, R"({"rms_norm_eps": 1e-6, "head_dim": 128})"};
const Architecture kQwen3Moe = {
    "qwen3moe", {"qwen3_moe"}, build_qwen3, R"({"rms_norm_eps": 1e-6, "norm_topk_prob": false})"};

}  // namespace hearth
