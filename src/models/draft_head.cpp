// The layer after the last, which predicts one more token (MTP).
#include <algorithm>
#include <utility>

#include "models/builder.h"

namespace hearth {
namespace {

// The start of a guess, as far as its keys and values, without the queries.
std::vector<Op> up_to_cache(const std::vector<Op>& guess) {
  const auto is_attention = [](const Op& op) { return std::holds_alternative<Attention>(op); };
  std::vector<Op> ops(guess.begin(), std::ranges::find_if(guess, is_attention) + 1);
  auto& attention = std::get<Attention>(ops.back());
  attention.attends = false;
  std::erase_if(std::get<Product>(ops[ops.size() - 2]).projections, [&](const Projection& projection) {
    return projection.output.id != attention.keys.id && projection.output.id != attention.values.id;
  });
  return ops;
}

}  // namespace

bool Builder::begin_draft_head() {
  const std::string joining = "blk." + std::to_string(layers) + ".nextn.eh_proj.weight";
  if (!wants_draft_head || stored_layers == layers || pooling != Pooling::None || !weights.has(joining))
    return false;
  plan.draft_head = {plan.buffer("draft hidden", width), plan.buffer("draft input", width)};
  return true;
}

void Builder::output_and_draft_heads(const std::function<void()>& build_layer) {
  DraftHead& head = plan.draft_head.value();
  plan.add(Normalize{residual, head.hidden, norm("output_norm", width)});
  plan.add(KeepOutputs{{residual}});
  output_head();
  std::vector<Op> trunk = std::exchange(plan.ops, {});

  // Where it has no tensor of its own it shares the trunk's, which is then packed once.
  layer = layers;
  const auto has_own = [&](const char* name) { return weights.has(in_layer(name) + ".weight"); };
  Embed embed = std::get<Embed>(trunk.front());
  if (has_own("nextn.embed_tokens")) {
    embed.table = plan.add(weights.matrix(in_layer("nextn.embed_tokens.weight"), vocabulary, width));
  }
  const Projection logits = has_own("nextn.shared_head_head")
                                ? projection(in_layer("nextn.shared_head_head"), head.hidden, plan.result)
                                : std::get<Product>(trunk.back()).projections[0];

  const Buffer joined = plan.buffer("draft joined", 2 * width);
  plan.add(embed);
  plan.add(Normalize{residual, {joined.id, width, 0}, norm(in_layer("nextn.enorm"), width)});
  plan.add(Normalize{head.before, {joined.id, width, width}, norm(in_layer("nextn.hnorm"), width)});
  plan.add(Product{joined, {}, {projection(in_layer("nextn.eh_proj"), joined, residual)}});
  build_layer();
  const std::string last_norm =
      has_own("nextn.shared_head_norm") ? in_layer("nextn.shared_head_norm") : "output_norm";
  plan.add(Normalize{residual, head.hidden, norm(last_norm, width)});
  plan.add(Product{head.hidden, {}, {logits}});

  head.guess = std::exchange(plan.ops, std::move(trunk));
  head.fill = up_to_cache(head.guess);
}

}  // namespace hearth
