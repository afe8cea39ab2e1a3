// Gemma 4. Its small models share caches between layers and have an input for each layer; some others have
// experts. Sizes that differ by layer are read from the tensors, as config.json has spelled them in several
// ways.
#include <numbers>

#include "base/error.h"
#include "models/architectures.h"
#include "models/gemma.h"

namespace hearth {
namespace {

constexpr Key kSharingLayers = {"attention.shared_kv_layers", "num_kv_shared_layers"};
constexpr Key kLayerInputWidth = {"embedding_length_per_layer_input", "hidden_size_per_layer_input"};

constexpr std::string_view kDefaults = R"({
  "num_attention_heads": 8, "max_position_embeddings": 131072, "rms_norm_eps": 1e-6, "sliding_window": 512,
  "hidden_size_per_layer_input": 256, "rope_parameters": {"full_attention": {
    "rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}}})";

float inverse_root(size_t count) { return 1 / std::sqrt(static_cast<float>(count)); }

// Returns [layers][size]: a projection of each token's embedding, plus a row of a second table.
Buffer make_layer_inputs(Builder& model, size_t size) {
  if (size % 32 != 0) fail("the model's {} must be a multiple of 32", model.settings.name(kLayerInputWidth));
  const Buffer inputs = model.plan.buffer("layer inputs", model.layers * size);
  Projection projected = model.projection("per_layer_model_proj", model.residual, inputs);
  projected.scale = inverse_root(model.width);
  model.plan.add(Product{model.residual, {}, {projected}});
  constexpr float kHalfPower = 1 / std::numbers::sqrt2_v<float>;
  model.plan.add(
      Normalize{inputs, inputs, model.norm("per_layer_proj_norm", size), Combine::Store, kHalfPower, size});
  const Matrix table = model.weights.matrix("per_layer_token_embd.weight", model.vocabulary, inputs.width);
  model.plan.add(Embed{model.plan.add(table), inputs, Embed::Index::ByToken, kHalfPower / inverse_root(size),
                       Combine::Add});
  model.lasting.push_back(inputs);
  return inputs;
}

void add_layer_input(Builder& model, Buffer input, Activation activation) {
  model.plan.add(Product{
      model.residual,
      {},
      {model.projection(model.in_layer("inp_gate"), model.residual, input, activation, Combine::Multiply)}});
  model.add_to_residual("proj", input, {.output = "post_norm"});
}

size_t add_cache(Builder& model, size_t window) {
  const size_t head_size = model.weights.columns(model.in_layer("attn_k_norm.weight"));
  if (head_size > limits::kHeadSize)
    fail("a head of {} values is over the limit of {}", head_size, limits::kHeadSize);
  return model.plan.add(
      CacheShape{model.weights.rows(model.in_layer("attn_k.weight")) / head_size, head_size, window});
}

void attention(Builder& model, size_t cache, bool stores, bool has_window) {
  Attention op = model.attention_over(cache);
  op.stores = stores;
  op.score_scale = 1;
  op.rotation =
      model.plan.add(has_window ? model.window_rotation(op.head_size) : model.rotation(op.head_size));
  op.value_norm = Norm{{}, model.epsilon()};
  model.add_head_norms(op);
  std::vector inputs = {model.projection(model.in_layer("attn_q"), model.residual, op.queries)};
  if (stores) {
    inputs.push_back(model.projection(model.in_layer("attn_k"), model.residual, op.keys));
    if (model.weights.has(model.in_layer("attn_v.weight"))) {
      inputs.push_back(model.projection(model.in_layer("attn_v"), model.residual, op.values));
    } else {
      op.values = op.keys;
    }
  } else {
    for (const char* unused : {"attn_k", "attn_k_norm", "attn_v"})
      model.weights.ignore(model.in_layer(unused));
  }
  model.attention(op, std::move(inputs));
}

// residual += post_ffw_norm(post_ffw_norm_1(ffn_down(hidden)) + post_ffw_norm_2(experts))
void add_dense_and_experts(Builder& model, Buffer hidden, Activation activation) {
  const auto norm = [&](std::string_view name) { return model.norm(model.in_layer(name), model.width); };
  const Buffer update = model.plan.buffer("update", model.width);
  model.plan.add(Product{hidden, {}, {model.projection(model.in_layer("ffn_down"), hidden, update)}});
  model.plan.add(Normalize{update, update, norm("post_ffw_norm_1")});

  Experts op = model.experts(activation);
  op.norm = norm("pre_ffw_norm_2");
  op.output = model.plan.buffer("routed", model.width);
  op.combine = Combine::Store;
  Projection router = model.router(op);
  router.scale = inverse_root(model.width);
  const Norm router_norm{model.weights.vector(model.in_layer("ffn_gate_inp.scale"), model.width),
                         model.epsilon()};
  model.plan.add(Product{model.residual, router_norm, {router}});
  model.plan.add(op);
  model.plan.add(Normalize{op.output, update, norm("post_ffw_norm_2"), Combine::Add});
  model.plan.add(Normalize{update, model.residual, norm("post_ffw_norm"), Combine::Add});
}

void build(Builder& model) {
  const Settings& settings = model.settings;
  settings.choice({"", "use_bidirectional_attention"}, {"vision"});
  const Activation activation = model.activation(Activation::GeluTanh);
  std::vector<bool> has_window = model.window_layers(6);
  if (model.is_checkpoint) has_window.back() = false;  // as transformers does, whatever config.json says
  const size_t storing_layers = model.layers - settings.count(kSharingLayers, 0, model.layers - 1, 0);
  const size_t input_width = settings.count(kLayerInputWidth, 0, limits::kWidth, 0);

  gemma::begin(model);
  const Buffer inputs = input_width == 0 ? Buffer() : make_layer_inputs(model, input_width);
  std::optional<size_t> latest_caches[2];  // without and with a window
  for (model.layer = 0; model.layer < model.layers; ++model.layer) {
    const bool stores = model.layer < storing_layers;
    std::optional<size_t>& cache = latest_caches[has_window[model.layer] ? 1 : 0];
    if (stores) cache = add_cache(model, has_window[model.layer] ? model.window() : 0);
    if (!cache) fail("layer {} shares a cache, but no layer of its kind has one", model.layer);
    attention(model, *cache, stores, has_window[model.layer]);

    const Buffer hidden =
        model.gated_hidden(activation, model.weights.rows(model.in_layer("ffn_gate.weight")));
    if (model.weights.has(model.in_layer("ffn_gate_inp.weight"))) {
      add_dense_and_experts(model, hidden, activation);
    } else {
      model.add_to_residual("ffn_down", hidden, model.feed_forward_norms);
    }
    if (input_width != 0)
      add_layer_input(model, {inputs.id, input_width, model.layer * input_width}, activation);
    for (const float scale : model.weights.optional_vector(model.in_layer("layer_output_scale.weight"), 1)) {
      model.plan.add(Normalize{model.residual, model.residual, {}, Combine::Store, scale});
    }
  }
  model.output_head();
}

}  // namespace

const Architecture kGemma4 = {"gemma4", {"gemma4", "gemma4_text"}, build, kDefaults, gemma::kNames};

}  // namespace hearth
