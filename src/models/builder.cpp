#include "models/builder.h"

#include <cmath>

#include "base/error.h"
#include "base/limits.h"

namespace hearth {

TensorNames decoder_tensor_names() {
  return {
      {"token_embd", "model.embed_tokens"},
      {"output_norm", "model.norm"},
      {"output", "lm_head"},
      {"blk.#.attn_norm", "model.layers.#.input_layernorm"},
      {"blk.#.attn_q", "model.layers.#.self_attn.q_proj"},
      {"blk.#.attn_k", "model.layers.#.self_attn.k_proj"},
      {"blk.#.attn_v", "model.layers.#.self_attn.v_proj"},
      {"blk.#.attn_q_norm", "model.layers.#.self_attn.q_norm"},
      {"blk.#.attn_k_norm", "model.layers.#.self_attn.k_norm"},
      {"blk.#.attn_output", "model.layers.#.self_attn.o_proj"},
      {"blk.#.ffn_norm", "model.layers.#.post_attention_layernorm"},
      {"blk.#.ffn_gate", "model.layers.#.mlp.gate_proj"},
      {"blk.#.ffn_up", "model.layers.#.mlp.up_proj"},
      {"blk.#.ffn_down", "model.layers.#.mlp.down_proj"},
  };
}

Builder::Builder(const ModelFiles& files, const Settings& model_settings, Weights& model_weights)
    : settings(model_settings),
      weights(model_weights),
      is_checkpoint(files.is_checkpoint),
      layers(settings.count(keys::kLayers, 1, limits::kLayers)),
      width(settings.count(keys::kWidth, 1, limits::kWidth)),
      head_size(settings.count(keys::kHeadSize, 2, limits::kHeadSize,
                               width / settings.counts(keys::kHeads, layers, 1, limits::kWidth)[0])),
      residual(plan.buffer("residual", width)),
      heads_(settings.counts(keys::kHeads, layers, 1, limits::kWidth)),
      kv_heads_(settings.counts(keys::kKvHeads, layers, 1, limits::kWidth, heads_[0])),
      feed_forward_widths_(settings.counts(keys::kFeedForward, layers, 1, limits::kWidth)) {}

std::string Builder::in_layer(std::string_view name) const { return fmt::format("blk.{}.{}", layer, name); }

Norm Builder::norm(const std::string& name, size_t size) {
  return {.weight = weights.vector(name + ".weight", size),
          .epsilon = settings.real(keys::kEpsilon),
          .bias = weights.optional_vector(name + ".bias", size)};
}

Projection Builder::projection(const std::string& name, Buffer input, Buffer output) {
  return {plan.add(weights.matrix(name + ".weight", output.width, input.width)), output,
          weights.optional_vector(name + ".bias", output.width)};
}

size_t Builder::vocabulary() const {
  const size_t size = weights.rows("token_embd.weight");
  if (size > limits::kVocabulary)
    fail("the vocabulary has {} tokens, over the limit of {}", size, limits::kVocabulary);
  return size;
}

void Builder::embed_tokens() {
  plan.add(Embed{plan.add(weights.table("token_embd.weight", vocabulary(), width)), residual});
}

Attention Builder::attention_shape() {
  const size_t heads = heads_[layer];
  const size_t kv_heads = kv_heads_[layer];
  if (heads % kv_heads != 0)
    fail("the model's {} heads do not divide among its {} key-value heads", heads, kv_heads);
  return {.queries = plan.buffer("queries", heads * head_size),
          .keys = plan.buffer("keys", kv_heads * head_size),
          .values = plan.buffer("values", kv_heads * head_size),
          .output = plan.buffer("mixed", heads * head_size),
          .heads = heads,
          .kv_heads = kv_heads,
          .head_size = head_size,
          .score_scale = 1 / std::sqrt(static_cast<float>(head_size))};
}

void Builder::attention(Attention op) {
  plan.add(Product{residual,
                   norm(in_layer("attn_norm"), width),
                   {projection(in_layer("attn_q"), residual, op.queries),
                    projection(in_layer("attn_k"), residual, op.keys),
                    projection(in_layer("attn_v"), residual, op.values)}});
  op.cache = plan.add(CacheShape{op.kv_heads, op.head_size});
  plan.add(op);
  // Past the last attention, rows no longer affect each other.
  if (layer + 1 == layers) plan.add(KeepOutputs{{residual, op.output}});
  Projection output = projection(in_layer("attn_output"), op.output, residual);
  output.combine = Combine::Add;
  plan.add(Product{op.output, {}, {output}});
}

void Builder::gated_feed_forward(Activation activation) {
  const Buffer hidden = plan.buffer("hidden", feed_forward_widths_[layer]);
  Projection gate = projection(in_layer("ffn_gate"), residual, hidden);
  gate.activation = activation;
  Projection up = projection(in_layer("ffn_up"), residual, hidden);
  up.combine = Combine::Multiply;
  plan.add(Product{residual, norm(in_layer("ffn_norm"), width), {gate, up}});
  Projection down = projection(in_layer("ffn_down"), hidden, residual);
  down.combine = Combine::Add;
  plan.add(Product{hidden, {}, {down}});
}

void Builder::output_head() {
  // A GGUF says that the two are tied only by lacking the tensor.
  const bool tied = !weights.has("output.weight") && settings.flag(keys::kTiedOutput, true);
  plan.result = plan.buffer("logits", vocabulary());
  plan.add(Product{residual,
                   norm("output_norm", width),
                   {projection(tied ? "token_embd" : "output", residual, plan.result)}});
}

}  // namespace hearth
