#include <cmath>

#include "base/error.h"
#include "models/builder.h"

namespace hearth {

size_t Builder::head_size() const {
  return settings.count(keys::kHeadSize, 2, limits::kHeadSize, width / layer_count(keys::kHeads));
}

size_t Builder::window() const {
  const size_t positions = settings.count(keys::kWindow, 0, limits::kContext, 0);
  return positions < context ? positions : 0;
}

std::vector<bool> Builder::window_layers(size_t usual_period) const {
  if (settings.count(keys::kWindow, 0, limits::kContext, 0) == 0) return std::vector(stored_layers, false);
  return settings.layers_of_kind(keys::kWindowLayers, stored_layers, "sliding_attention", usual_period);
}

size_t Builder::add_cache(size_t window) {
  return plan.add(CacheShape{layer_count(keys::kKvHeads, layer_count(keys::kHeads)), head_size(), window});
}

Attention Builder::attention_over(size_t cache) {
  const size_t heads = layer_count(keys::kHeads);
  const size_t kv_heads = plan.caches[cache].kv_heads;
  const size_t size = plan.caches[cache].head_size;
  if (kv_heads == 0 || heads % kv_heads != 0) {
    fail("the model's {} heads do not divide among its {} key-value heads", heads, kv_heads);
  }
  return {.queries = plan.buffer("queries", heads * size),
          .keys = plan.buffer("keys", kv_heads * size),
          .values = plan.buffer("values", kv_heads * size),
          .output = plan.buffer("mixed", heads * size),
          .heads = heads,
          .kv_heads = kv_heads,
          .head_size = size,
          .cache = cache,
          .score_scale = 1 / std::sqrt(static_cast<float>(size))};
}

void Builder::add_head_norms(Attention& op) {
  op.query_norm = norm(in_layer("attn_q_norm"), op.head_size);
  if (op.stores) op.key_norm = norm(in_layer("attn_k_norm"), op.head_size);
}

void Builder::attention(const Attention& op) {
  if (!weights.has(in_layer("attn_qkv.weight"))) {
    return attention(op, {projection(in_layer("attn_q"), residual, op.queries),
                          projection(in_layer("attn_k"), residual, op.keys),
                          projection(in_layer("attn_v"), residual, op.values)});
  }
  const size_t values_at = op.queries.width + op.keys.width;
  const Linear joined = weights.linear(in_layer("attn_qkv"), values_at + op.values.width, width);
  attention(op, {projection(joined.rows({0, op.queries.width}), op.queries),
                 projection(joined.rows({op.queries.width, op.keys.width}), op.keys),
                 projection(joined.rows({values_at, op.values.width}), op.values)});
}

void Builder::attention(const Attention& op, std::vector<Projection> inputs) {
  plan.add(Product{residual, input_norm(mixer_norms), std::move(inputs)});
  plan.add(op);
  end_mixing({op.output});
  add_to_residual("attn_output", op.output, mixer_norms);
}

}  // namespace hearth
