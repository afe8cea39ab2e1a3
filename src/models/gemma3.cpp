// Gemma 3: five layers with a window for each one without.
#include "models/architectures.h"
#include "models/gemma.h"

namespace hearth {
namespace {

// The published checkpoints with an image encoder leave most of these out.
constexpr std::string_view kDefaults = R"({
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "query_pre_attn_scalar": 256,
  "max_position_embeddings": 131072, "rms_norm_eps": 1e-6, "rope_theta": 1e6, "sliding_window": 4096})";

float score_scale(const Builder& model, const Attention& op) {
  // A GGUF has no key for it. Only the 27B differs from the usual, and only it has 62 layers.
  const size_t usual = model.layers == 62 ? model.width / op.heads : op.head_size;
  return 1 / std::sqrt(static_cast<float>(
                 model.settings.count({"", "query_pre_attn_scalar"}, 1, limits::kWidth, usual)));
}

void build(Builder& model) {
  model.settings.require({"", "use_bidirectional_attention"}, 0);
  model.checkpoint_norm_offset = 1;
  const std::vector<bool> has_window = model.window_layers(6);
  const size_t rotation = model.plan.add(model.rotation(model.head_size()));
  const size_t window_rotation = model.plan.add(model.window_rotation(model.head_size()));

  gemma::begin(model);
  for (model.layer = 0; model.layer < model.layers; ++model.layer) {
    Attention attention = model.attention_over(model.add_cache(has_window[model.layer] ? model.window() : 0));
    attention.rotation = has_window[model.layer] ? window_rotation : rotation;
    attention.score_scale = score_scale(model, attention);
    model.add_head_norms(attention);
    model.attention(attention);
    model.gated_feed_forward(model.activation(Activation::GeluTanh));
  }
  model.output_head();
}

}  // namespace

const Architecture kGemma3 = {"gemma3", {"gemma3", "gemma3_text"}, build, kDefaults, gemma::kNames};

}  // namespace hearth
