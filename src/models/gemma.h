#pragma once

#include <cmath>

#include "models/builder.h"

// What the generations of Gemma share.
namespace hearth::gemma {

constexpr TensorName kNames[] = {
    {"blk.#.ffn_norm", "layers.#.pre_feedforward_layernorm"},
    {"blk.#.post_ffw_norm", "layers.#.post_feedforward_layernorm"},
    {"blk.#.pre_ffw_norm_2", "layers.#.pre_feedforward_layernorm_2"},
    {"blk.#.post_ffw_norm_1", "layers.#.post_feedforward_layernorm_1"},
    {"blk.#.post_ffw_norm_2", "layers.#.post_feedforward_layernorm_2"},
    {"blk.#.ffn_gate_inp", "layers.#.router.proj"},
    {"blk.#.ffn_gate_inp.scale", "layers.#.router.scale"},
    {"blk.#.ffn_down_exps.scale", "layers.#.router.per_expert_scale"},
    {"blk.#.inp_gate", "layers.#.per_layer_input_gate"},
    {"blk.#.proj", "layers.#.per_layer_projection"},
    {"blk.#.post_norm", "layers.#.post_per_layer_input_norm"},
    {"blk.#.layer_output_scale.weight", "layers.#.layer_scalar"},
    {"per_layer_token_embd", "embed_tokens_per_layer"},
    {"per_layer_model_proj", "per_layer_model_projection"},
    {"per_layer_proj_norm", "per_layer_projection_norm"},
};

// Places a norm on both sides of each block, and embeds the tokens.
inline void begin(Builder& model) {
  model.settings.require({"attn_logit_softcapping", "attn_logit_softcapping"}, 0);
  model.mixer_norms = {"attn_norm", "post_attention_norm"};
  model.feed_forward_norms = {"ffn_norm", "post_ffw_norm"};
  model.embed_tokens(std::sqrt(static_cast<float>(model.width)));
}

}  // namespace hearth::gemma
