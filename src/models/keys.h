#pragma once

#include "models/settings.h"

// The settings that most architectures have.
namespace hearth::keys {

constexpr Key kLayers = {"block_count", "num_hidden_layers|n_layer"};
constexpr Key kContext = {"context_length", "max_position_embeddings|n_positions"};
constexpr Key kWidth = {"embedding_length", "hidden_size|n_embd"};
constexpr Key kFeedForward = {"feed_forward_length", "intermediate_size|n_inner"};
constexpr Key kHeads = {"attention.head_count", "num_attention_heads|n_head"};
constexpr Key kKvHeads = {"attention.head_count_kv", "num_key_value_heads"};
constexpr Key kHeadSize = {"attention.key_length", "head_dim"};
constexpr Key kWindow = {"attention.sliding_window", "sliding_window"};
constexpr Key kWindowLayers = {"attention.sliding_window_pattern", "layer_types|sliding_window_pattern"};
constexpr Key kCausal = {"attention.causal", "is_causal"};
constexpr Key kExperts = {"expert_count", "num_local_experts|num_experts"};

}  // namespace hearth::keys
