#include <fmt/core.h>

#include "models/builder.h"

namespace hearth {
namespace {

constexpr Key kUsed = {"expert_used_count", "num_experts_per_tok|top_k_experts"};
constexpr Key kHidden = {"expert_feed_forward_length", "moe_intermediate_size|expert_intermediate_size"};
constexpr Key kSharedHidden = {"expert_shared_feed_forward_length", "shared_expert_intermediate_size"};
constexpr Key kRenormalize = {"expert_weights_norm", "norm_topk_prob"};
constexpr Key kWeightScale = {"expert_weights_scale", ""};
constexpr Key kGatingFunction = {"expert_gating_func", ""};  // 1 is the softmax

// One matrix of each expert, from a stack such as ffn_up_exps or from ffn_up.0, ffn_up.1, ...
std::vector<Linear> read_each(Builder& model, std::string_view part, size_t count, size_t rows,
                              size_t columns) {
  const std::string name = model.in_layer(part);
  std::vector<Linear> result;
  if (model.weights.has(name + ".0.weight")) {
    while (result.size() < count) {
      result.push_back(model.weights.linear(fmt::format("{}.{}", name, result.size()), rows, columns));
    }
  } else {
    const Linear stack = model.weights.linear(name + "_exps", rows, columns, count);
    while (result.size() < count) result.push_back(stack.rows({result.size() * rows, rows}));
  }
  return result;
}

// A router decides between near ties, so it is never quantized on the way in.
Linear read_router(Builder& model, std::string_view part, size_t rows) {
  const std::string name = model.in_layer(part);
  return {model.weights.matrix(name + ".weight", rows, model.width),
          model.weights.optional_vector(name + ".bias", rows)};
}

}  // namespace

Experts Builder::experts(Activation gate, Activation up, bool interleaved) {
  settings.require(kWeightScale, 1);
  settings.require(kGatingFunction, 1);
  const size_t count = settings.count(keys::kExperts, 1, limits::kExperts);
  const size_t hidden = layer_count(settings.has(kHidden) ? kHidden : keys::kFeedForward);
  std::vector<Linear> gates;
  std::vector<Linear> ups;
  if (weights.has(in_layer("ffn_gate_up_exps.weight"))) {
    const size_t step = interleaved ? 2 : 1;
    for (const Linear& both : read_each(*this, "ffn_gate_up", count, 2 * hidden, width)) {
      gates.push_back(both.rows({0, hidden, step}));
      ups.push_back(both.rows({interleaved ? 1 : hidden, hidden, step}));
    }
  } else {
    gates = read_each(*this, "ffn_gate", count, hidden, width);
    ups = read_each(*this, "ffn_up", count, hidden, width);
  }
  const std::vector<Linear> downs = read_each(*this, "ffn_down", count, width, hidden);
  const std::vector<float> scales = weights.optional_vector(in_layer("ffn_down_exps.scale"), count);

  Experts op{.input = residual,
             .norm = input_norm(feed_forward_norms),
             .scores = plan.buffer("scores", count),
             .output = residual,
             .experts = {},
             .used = settings.count(kUsed, 1, count),
             .renormalize = settings.flag(kRenormalize, true)};
  for (size_t index = 0; index < count; ++index) {
    op.experts.push_back(
        {projection(gates[index], {}, gate), projection(ups[index], {}, up), projection(downs[index], {})});
    if (!scales.empty()) op.experts.back().down.scale = scales[index];
  }
  return op;
}

Projection Builder::router(const Experts& op) {
  return projection(read_router(*this, "ffn_gate_inp", op.scores.width), op.scores);
}

void Builder::mixture(Experts op) {
  Product first{residual, op.norm, {router(op)}};
  if (!weights.has(in_layer("ffn_gate_inp_shexp.weight"))) {
    plan.add(std::move(first));
    return plan.add(std::move(op));
  }
  // The shared expert has its own gate, one value for each row. Its first half runs with the router.
  const Buffer share = plan.buffer("share", 1);
  const Buffer hidden =
      plan.buffer("hidden", layer_count(settings.has(kSharedHidden) ? kSharedHidden : keys::kFeedForward));
  first.projections.insert(
      first.projections.end(),
      {projection(read_router(*this, "ffn_gate_inp_shexp", 1), share, Activation::Sigmoid),
       projection(in_layer("ffn_gate_shexp"), residual, hidden, op.experts[0].gate.activation),
       projection(in_layer("ffn_up_shexp"), residual, hidden, Activation::None, Combine::Multiply)});
  plan.add(std::move(first));
  plan.add(std::move(op));
  plan.add(Product{hidden,
                   {},
                   {projection(in_layer("ffn_down_shexp"), hidden, residual, Activation::None, Combine::Add)},
                   share});
}

}  // namespace hearth
