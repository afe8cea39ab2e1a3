#pragma once

#include "models/settings.h"

// The settings that most architectures have.
namespace hearth::keys {

constexpr Key kLayers = {"block_count", "num_hidden_layers"};
constexpr Key kContext = {"context_length", "max_position_embeddings"};
constexpr Key kWidth = {"embedding_length", "hidden_size"};
constexpr Key kFeedForward = {"feed_forward_length", "intermediate_size"};
constexpr Key kHeads = {"attention.head_count", "num_attention_heads"};
constexpr Key kKvHeads = {"attention.head_count_kv", "num_key_value_heads"};
constexpr Key kHeadSize = {"attention.key_length", "head_dim"};
constexpr Key kEpsilon = {"attention.layer_norm_rms_epsilon", "rms_norm_eps"};
constexpr Key kTiedOutput = {"", "tie_word_embeddings"};
constexpr Key kActivation = {"", "hidden_act|hidden_activation"};

}  // namespace hearth::keys
