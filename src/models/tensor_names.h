#pragma once

#include <span>
#include <string_view>

namespace hearth {

// What checkpoints call a GGUF tensor. If both leave out ".weight", the pair also covers ".bias".
// "#" is a layer's or an expert's number, and "a|b" means the first that is there.
struct TensorName {
  std::string_view gguf;
  std::string_view checkpoint;  // without a prefix such as "model."
  bool transposed = false;      // the checkpoint has a row for each input
};

using TensorNames = std::span<const TensorName>;

// An architecture's own names come before these.
constexpr TensorName kCommonTensorNames[] = {
    {"token_embd", "embed_tokens"},
    {"output_norm", "norm"},
    {"output", "lm_head"},
    {"cls.output", "score"},
    {"blk.#.attn_norm", "layers.#.input_layernorm"},
    {"blk.#.attn_q", "layers.#.self_attn.q_proj"},
    {"blk.#.attn_k", "layers.#.self_attn.k_proj"},
    {"blk.#.attn_v", "layers.#.self_attn.v_proj"},
    {"blk.#.attn_q_norm", "layers.#.self_attn.q_norm"},
    {"blk.#.attn_k_norm", "layers.#.self_attn.k_norm"},
    {"blk.#.attn_output", "layers.#.self_attn.o_proj"},
    {"blk.#.post_attention_norm", "layers.#.post_attention_layernorm"},
    {"blk.#.ffn_norm", "layers.#.post_attention_layernorm"},
    {"blk.#.ffn_gate", "layers.#.mlp.gate_proj"},
    {"blk.#.ffn_up", "layers.#.mlp.up_proj"},
    {"blk.#.ffn_down", "layers.#.mlp.down_proj"},
    {"blk.#.ffn_gate_inp", "layers.#.mlp.gate|layers.#.block_sparse_moe.gate"},
    {"blk.#.ffn_gate_up_exps.weight", "layers.#.mlp.experts.gate_up_proj|layers.#.experts.gate_up_proj"},
    {"blk.#.ffn_down_exps.weight", "layers.#.mlp.experts.down_proj|layers.#.experts.down_proj"},
    {"blk.#.ffn_gate.#", "layers.#.mlp.experts.#.gate_proj|layers.#.block_sparse_moe.experts.#.w1"},
    {"blk.#.ffn_up.#", "layers.#.mlp.experts.#.up_proj|layers.#.block_sparse_moe.experts.#.w3"},
    {"blk.#.ffn_down.#", "layers.#.mlp.experts.#.down_proj|layers.#.block_sparse_moe.experts.#.w2"},
};

}  // namespace hearth
