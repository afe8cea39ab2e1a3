// GPT-2: learned positions, LayerNorm, and a feed-forward without a gate.
#include "models/architectures.h"

namespace hearth {
namespace {

constexpr TensorName kNames[] = {
    {"token_embd", "wte"},
    {"position_embd", "wpe"},
    {"output_norm", "ln_f"},
    {"blk.#.attn_norm", "h.#.ln_1"},
    {"blk.#.attn_qkv", "h.#.attn.c_attn", true},
    {"blk.#.attn_output", "h.#.attn.c_proj", true},
    {"blk.#.ffn_norm", "h.#.ln_2"},
    {"blk.#.ffn_up", "h.#.mlp.c_fc", true},
    {"blk.#.ffn_down", "h.#.mlp.c_proj", true},
    // The causal mask, which older checkpoints saved. A GGUF has no such tensors.
    {"blk.#.mask", "h.#.attn.bias"},
    {"blk.#.mask_value", "h.#.attn.masked_bias"},
};

void build(Builder& model) {
  model.settings.require({"", "scale_attn_weights"}, 1);
  model.settings.require({"", "scale_attn_by_inverse_layer_idx"}, 0);
  model.centered_norms = true;

  model.embed_tokens();
  model.embed_positions();
  for (model.layer = 0; model.layer < model.layers; ++model.layer) {
    for (const char* mask : {"mask", "mask_value"}) model.weights.ignore(model.in_layer(mask));
    model.attention(model.attention_over(model.add_cache()));
    model.feed_forward(model.activation(Activation::GeluTanh),
                       model.layer_count(keys::kFeedForward, 4 * model.width));
  }
  model.output_head();
}

}  // namespace

const Architecture kGpt2 = {
    "gpt2", {"gpt2"}, build, R"({"layer_norm_epsilon": 1e-5, "n_positions": 1024})", kNames};

}  // namespace hearth
