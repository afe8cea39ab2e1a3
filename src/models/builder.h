#pragma once

#include <string>

#include "models/keys.h"
#include "models/weights.h"
#include "plan/plan.h"

namespace hearth {

// The checkpoint names of the tensors that most decoders have.
TensorNames decoder_tensor_names();

// The blocks that architectures are made of. Each adds ops to the plan, reading the current layer's tensors.
class Builder {
 public:
  Builder(const ModelFiles& files, const Settings& settings, Weights& weights);

  const Settings& settings;
  Weights& weights;
  const bool is_checkpoint;
  const size_t layers;
  const size_t width;
  const size_t head_size;
  Plan plan;
  const Buffer residual;
  size_t layer = 0;

  // "blk.3.attn_q" for "attn_q"
  std::string in_layer(std::string_view name) const;

  // These take a tensor's name without ".weight", and use its bias if it has one.
  Norm norm(const std::string& name, size_t size);
  Projection projection(const std::string& name, Buffer input, Buffer output);

  void embed_tokens();

  // The layer's attention with its usual shapes and scale, for an architecture to adjust and pass on.
  Attention attention_shape();
  // residual += attn_output(attention(attn_q, attn_k and attn_v of attn_norm(residual)))
  void attention(Attention op);

  // residual += ffn_down(activation(ffn_gate y) * ffn_up y), with y = ffn_norm(residual)
  void gated_feed_forward(Activation activation);

  // logits = output(output_norm(residual)), by the token embeddings if the two are tied
  void output_head();

 private:
  size_t vocabulary() const;

  std::vector<size_t> heads_;  // by layer
  std::vector<size_t> kv_heads_;
  std::vector<size_t> feed_forward_widths_;
};

}  // namespace hearth
