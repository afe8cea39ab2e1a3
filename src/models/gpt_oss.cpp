// gpt-oss: attention sinks, a window in every other layer, and experts with clamped activations.
#include "models/architectures.h"

namespace hearth {
namespace {

constexpr std::string_view kDefaults =
    R"({"head_dim": 64, "rms_norm_eps": 1e-5, "rope_theta": 150000, "sliding_window": 128})";

constexpr TensorName kNames[] = {
    {"blk.#.attn_sinks.weight", "layers.#.self_attn.sinks"},
    {"blk.#.ffn_gate_inp", "layers.#.mlp.router"},
    {"blk.#.ffn_gate_up_exps.weight", "layers.#.mlp.experts.gate_up_proj", true},
    {"blk.#.ffn_gate_up_exps.bias", "layers.#.mlp.experts.gate_up_proj_bias"},
    {"blk.#.ffn_down_exps.weight", "layers.#.mlp.experts.down_proj", true},
    {"blk.#.ffn_down_exps.bias", "layers.#.mlp.experts.down_proj_bias"},
};

void build(Builder& model) {
  model.settings.require({"", "swiglu_limit"}, 7);
  model.settings.require({"", "swiglu_alpha"}, 1.702);
  model.feed_forward_norms = {"post_attention_norm"};
  const std::vector<bool> has_window = model.window_layers(2);
  const size_t rotation = model.plan.add(model.rotation(model.head_size(), /*rounds_yarn_ramp=*/false));

  model.embed_tokens();
  for (model.layer = 0; model.layer < model.layers; ++model.layer) {
    Attention attention = model.attention_over(model.add_cache(has_window[model.layer] ? model.window() : 0));
    attention.rotation = rotation;
    attention.sinks = model.weights.vector(model.in_layer("attn_sinks.weight"), attention.heads);
    model.attention(attention);
    model.mixture(
        model.experts(Activation::ClampedGate, Activation::ClampedUp, /*interleaved=*/model.is_checkpoint));
  }
  model.output_head();
}

}  // namespace

const Architecture kGptOss = {"gpt-oss", {"gpt_oss"}, build, kDefaults, kNames};

}  // namespace hearth
