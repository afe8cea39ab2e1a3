#pragma once

#include <functional>
#include <string>

#include "base/limits.h"
#include "models/keys.h"
#include "models/model.h"
#include "models/weights.h"

namespace hearth {

// The norms around one half of a layer: its mixer or its feed-forward. An empty name is no norm.
struct NormPlaces {
  std::string_view input = {};
  std::string_view output = {};  // of the result, before it is added to the residual stream
  std::string_view sum = {};     // of the residual stream, after that
};

// A model in the making, with the blocks that architectures are made of. A block adds ops to the plan,
// reading the current layer's tensors. Tensors are named without ".weight", and their biases are used if they
// exist.
class Builder : public Model {
 public:
  Builder(const ModelFiles& files, const Settings& settings, Weights& weights, size_t context,
          Pooling pooling);

  const Settings& settings;
  Weights& weights;
  const bool is_checkpoint;
  size_t context;        // that the model is loaded with
  size_t stored_layers;  // with those after the last, which only draft tokens
  Buffer residual;
  size_t layer = 0;
  bool wants_draft_head = false;

  // An architecture may change these before it uses a block.
  NormPlaces mixer_norms = {"attn_norm"};
  NormPlaces feed_forward_norms = {"ffn_norm"};
  bool centered_norms = false;       // LayerNorm in place of RMSNorm
  float checkpoint_norm_offset = 0;  // what a checkpoint's norm weights lack, and a GGUF's have
  std::vector<Buffer> lasting;       // what later layers read besides the residual stream

  // builder.cpp: the parts of all blocks

  // "blk.3.attn_q" for "attn_q"
  std::string in_layer(std::string_view name) const;
  // The current layer's value of a width or a number of heads.
  size_t layer_count(Key key, std::optional<size_t> fallback = {}) const;
  // The one that a checkpoint names, or else the architecture's.
  Activation activation(Activation usual) const;

  float epsilon() const;
  Norm norm(const std::string& name, size_t size);
  std::optional<Norm> input_norm(const NormPlaces& places);
  Projection projection(Linear linear, Buffer output, Activation activation = Activation::None,
                        Combine combine = Combine::Store);
  Projection projection(const std::string& name, Buffer input, Buffer output,
                        Activation activation = Activation::None, Combine combine = Combine::Store);
  // residual += the layer's matrix `name` times `input`
  void add_to_residual(std::string_view name, Buffer input, const NormPlaces& places);
  // Call where a mixer has done its work across rows. After the last, only the output rows of these go on.
  void end_mixing(std::vector<Buffer> live);

  // ends.cpp: tokens in, results out

  void embed_tokens(float scale = 1);
  // Adds a learned row for each position. The table's first `skipped` rows are not positions.
  void embed_positions(size_t skipped = 0);
  // Applies output_norm, then gives logits, or what the model's pooling needs.
  void output_head();

  // draft_head.cpp

  // Call before the layers. Returns whether the model has a draft head that is wanted.
  bool begin_draft_head();
  // Call in place of output_head(), with what builds a layer of attention and feed-forward.
  void output_and_draft_heads(const std::function<void()>& build_layer);

  // rotation.cpp

  size_t original_context() const;
  // With the model's base and scaling. A GGUF does not say whether YaRN's ramp starts and ends at whole
  // pairs.
  Rotation rotation(size_t head_size, bool rounds_yarn_ramp = true);
  // For architectures whose layers with a window have their own base, and no scaling.
  Rotation window_rotation(size_t head_size) const;

  // attention.cpp

  size_t head_size() const;
  // 0 if the model has none, or one that its context never fills.
  size_t window() const;
  // Whether each layer has a window, if the model does. Every `usual_period`th has none, unless it says more.
  std::vector<bool> window_layers(size_t usual_period) const;
  // Returns the index of a cache with the layer's usual shape.
  size_t add_cache(size_t window = 0);
  // With the usual buffers and scale, for an architecture to adjust and pass on.
  Attention attention_over(size_t cache);
  void add_head_norms(Attention& op);
  // residual += attn_output(attention(attn_q, attn_k and attn_v, or attn_qkv, of residual))
  void attention(const Attention& op);
  // The same with other projections.
  void attention(const Attention& op, std::vector<Projection> inputs);

  // feed_forward.cpp

  // residual += ffn_down(activation(ffn_up(residual))), with a `hidden_width` of 0 for the settings' own
  void feed_forward(Activation activation, size_t hidden_width = 0);
  // Returns activation(ffn_gate(residual)) * ffn_up(residual). Without ffn_gate, ffn_up holds both.
  Buffer gated_hidden(Activation activation, size_t hidden_width = 0);
  // residual += ffn_down(gated_hidden())
  void gated_feed_forward(Activation activation);

  // experts.cpp

  // The layer's experts, from and to the residual stream, for an architecture to adjust and pass on.
  // Where gate and up share a tensor, their rows alternate if `interleaved`; otherwise the gate's are first.
  Experts experts(Activation gate, Activation up = Activation::None, bool interleaved = false);
  Projection router(const Experts& op);
  // residual += the routed experts' result, and the shared expert's if there is one
  void mixture(Experts op);
};

}  // namespace hearth
