// Llama and the decoders that differ from it only in details.
#include "base/error.h"
#include "models/architectures.h"
#include "models/rotation.h"

namespace hearth {
namespace {

struct Variant {
  bool adjacent_pairs = false;
  bool head_norms = false;
};

void build(Builder& model, Variant variant) {
  if (const std::string name = model.settings.text(keys::kActivation, "silu"); name != "silu") {
    fail("the model's activation is '{:.40}', but this architecture supports only silu", name);
  }
  if (model.settings.flag({"", "use_sliding_window"}, false)) fail("use_sliding_window is not supported");
  Rotation rotation = read_rotation(model.settings, model.weights, model.head_size);
  rotation.adjacent_pairs = variant.adjacent_pairs;

  model.embed_tokens();
  for (model.layer = 0; model.layer < model.layers; ++model.layer) {
    Attention attention = model.attention_shape();
    attention.rotation = model.plan.add(rotation);
    if (variant.head_norms) {
      attention.query_norm = model.norm(model.in_layer("attn_q_norm"), model.head_size);
      attention.key_norm = model.norm(model.in_layer("attn_k_norm"), model.head_size);
    }
    model.attention(attention);
    model.gated_feed_forward(Activation::Silu);
  }
  model.output_head();
}

}  // namespace

// Converting a Llama to GGUF reorders the rows of each query and key head, so that pairs are neighbours.
void build_llama(Builder& model) { build(model, {.adjacent_pairs = !model.is_checkpoint}); }

void build_qwen2(Builder& model) { build(model, {}); }

void build_qwen3(Builder& model) { build(model, {.head_norms = true}); }

}  // namespace hearth
