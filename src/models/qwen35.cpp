// Qwen3.5 and 3.6: Gated DeltaNet layers, with gated attention in every few.
#include <cmath>

#include "base/error.h"
#include "models/architectures.h"

namespace hearth {
namespace {

constexpr Key kRecurrentLayers = {"attention.recurrent_layers", "layer_types"};
constexpr Key kAttentionInterval = {"full_attention_interval", "full_attention_interval"};
constexpr Key kKeyHeads = {"ssm.group_count", "linear_num_key_heads"};
constexpr Key kKeySize = {"ssm.state_size", "linear_key_head_dim"};
constexpr Key kValueHeads = {"ssm.time_step_rank", "linear_num_value_heads"};
constexpr Key kTaps = {"ssm.conv_kernel", "linear_conv_kernel_dim"};

constexpr std::string_view kDefaults = R"({
  "head_dim": 256, "rms_norm_eps": 1e-6, "partial_rotary_factor": 0.25, "linear_conv_kernel_dim": 4,
  "linear_key_head_dim": 128, "linear_value_head_dim": 128, "linear_num_key_heads": 16,
  "linear_num_value_heads": 32})";

constexpr TensorName kNames[] = {
    {"blk.#.attn_qkv", "layers.#.linear_attn.in_proj_qkv"},
    {"blk.#.attn_gate", "layers.#.linear_attn.in_proj_z"},
    {"blk.#.ssm_alpha", "layers.#.linear_attn.in_proj_a"},
    {"blk.#.ssm_beta", "layers.#.linear_attn.in_proj_b"},
    {"blk.#.ssm_conv1d", "layers.#.linear_attn.conv1d"},
    {"blk.#.ssm_dt.bias", "layers.#.linear_attn.dt_bias"},
    {"blk.#.ssm_a", "layers.#.linear_attn.A_log"},
    {"blk.#.ssm_norm", "layers.#.linear_attn.norm"},
    {"blk.#.ssm_out", "layers.#.linear_attn.out_proj"},
    {"blk.#.ffn_gate_inp_shexp", "layers.#.mlp.shared_expert_gate"},
    {"blk.#.ffn_gate_shexp", "layers.#.mlp.shared_expert.gate_proj"},
    {"blk.#.ffn_up_shexp", "layers.#.mlp.shared_expert.up_proj"},
    {"blk.#.ffn_down_shexp", "layers.#.mlp.shared_expert.down_proj"},
};

StateShape read_state_shape(const Builder& model) {
  const Settings& settings = model.settings;
  StateShape shape{.key_heads = settings.count(kKeyHeads, 1, limits::kWidth),
                   .key_size = settings.count(kKeySize, 1, limits::kHeadSize),
                   .value_heads = settings.count(kValueHeads, 1, limits::kWidth),
                   .taps = settings.count(kTaps, 1, limits::kConvolutionTaps)};
  shape.value_size = settings.count({"", "linear_value_head_dim"}, 1, limits::kHeadSize, shape.key_size);
  if (shape.value_heads % shape.key_heads != 0) {
    fail("the model's {} value heads do not divide among its {} key heads", shape.value_heads,
         shape.key_heads);
  }
  return shape;
}

DeltaRule delta_rule(Builder& model, const StateShape& shape) {
  const size_t channels = shape.channels();
  const std::vector<float> taps =
      model.weights.vector(model.in_layer("ssm_conv1d.weight"), shape.taps, channels);
  DeltaRule op{.mixed = model.plan.buffer("queries", channels),
               .strength = model.plan.buffer("strength", shape.value_heads),
               .step = model.plan.buffer("step", shape.value_heads),
               .output = model.plan.buffer("values", shape.value_heads * shape.value_size),
               .state = model.plan.add(shape),
               .convolution = taps,
               .decay_rates = model.weights.vector(model.in_layer("ssm_a"), shape.value_heads),
               .key_head_of = {},
               .epsilon = 1e-6F};
  for (size_t at = 0; at < taps.size(); ++at)
    op.convolution[at % shape.taps * channels + at / shape.taps] = taps[at];
  for (size_t head = 0; head < shape.value_heads; ++head) {
    // Converting to GGUF reorders the value heads, and turns the rates' logarithms into the rates.
    op.key_head_of.push_back(model.is_checkpoint ? head / (shape.value_heads / shape.key_heads)
                                                 : head % shape.key_heads);
    if (model.is_checkpoint) op.decay_rates[head] = -std::exp(op.decay_rates[head]);
  }
  return op;
}

void delta_net(Builder& model) {
  const StateShape shape = read_state_shape(model);
  const DeltaRule op = delta_rule(model, shape);
  const Buffer gate = model.plan.buffer("mixed", op.output.width);
  Projection step = model.projection(model.in_layer("ssm_alpha"), model.residual, op.step);
  step.bias = model.weights.vector(model.in_layer("ssm_dt.bias"), shape.value_heads);
  model.plan.add(
      Product{model.residual,
              model.input_norm(model.mixer_norms),
              {model.projection(model.in_layer("attn_qkv"), model.residual, op.mixed),
               model.projection(model.in_layer("attn_gate"), model.residual, gate, Activation::Silu),
               model.projection(model.in_layer("ssm_beta"), model.residual, op.strength, Activation::Sigmoid),
               step}});
  model.plan.add(op);
  model.end_mixing({op.output, gate});
  // The one norm whose weights a checkpoint stores as they are.
  const Norm norm{model.weights.vector(model.in_layer("ssm_norm.weight"), shape.value_size), model.epsilon()};
  model.plan.add(Normalize{op.output, gate, norm, Combine::Multiply, 1, shape.value_size});
  model.add_to_residual("ssm_out", gate, model.mixer_norms);
}

void gated_attention(Builder& model, size_t rotation) {
  Attention op = model.attention_over(model.add_cache());
  op.rotation = rotation;
  op.combine = Combine::Multiply;
  model.add_head_norms(op);
  // Each head's query is followed by its gate.
  const size_t rows = op.queries.width;
  const size_t size = op.head_size;
  const Linear both = model.weights.linear(model.in_layer("attn_q"), 2 * rows, model.width);
  model.attention(op,
                  {model.projection(both.rows({0, rows, 2 * size, size}), op.queries),
                   model.projection(both.rows({size, rows, 2 * size, size}), op.output, Activation::Sigmoid),
                   model.projection(model.in_layer("attn_k"), model.residual, op.keys),
                   model.projection(model.in_layer("attn_v"), model.residual, op.values)});
}

void build(Builder& model) {
  const Settings& settings = model.settings;
  settings.choice({"", "hidden_act"}, {"silu"});
  settings.choice({"", "output_gate_type"}, {"silu", "swish"});
  model.checkpoint_norm_offset = 1;
  model.feed_forward_norms = {"post_attention_norm"};
  const std::vector<bool> is_recurrent =
      settings.layers_of_kind(settings.has(kRecurrentLayers) ? kRecurrentLayers : kAttentionInterval,
                              model.stored_layers, "linear_attention", 4);
  // Pairs take turns among three positions, which are the same for text.
  const size_t rotation = model.plan.add(model.rotation(model.head_size()));

  const auto build_layer = [&] {
    model.layer < model.layers&& is_recurrent[model.layer] ? delta_net(model)
                                                           : gated_attention(model, rotation);
    if (settings.has(keys::kExperts)) {
      model.mixture(model.experts(Activation::Silu));
    } else {
      model.gated_feed_forward(Activation::Silu);
    }
  };

  const bool has_draft_head = model.begin_draft_head();
  model.embed_tokens();
  for (model.layer = 0; model.layer < model.layers; ++model.layer) build_layer();
  has_draft_head ? model.output_and_draft_heads(build_layer) : model.output_head();
}

}  // namespace

const Architecture kQwen35 = {"qwen35", {"qwen3_5", "qwen3_5_text"}, build, kDefaults, kNames};
const Architecture kQwen35Moe = {"qwen35moe", {"qwen3_5_moe", "qwen3_5_moe_text"}, build, kDefaults, kNames};

}  // namespace hearth
