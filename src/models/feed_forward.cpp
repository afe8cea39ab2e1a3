#include "models/builder.h"

namespace hearth {

void Builder::feed_forward(Activation activation, size_t hidden_width) {
  const Buffer hidden =
      plan.buffer("hidden", hidden_width == 0 ? layer_count(keys::kFeedForward) : hidden_width);
  plan.add(Product{residual,
                   input_norm(feed_forward_norms),
                   {projection(in_layer("ffn_up"), residual, hidden, activation)}});
  add_to_residual("ffn_down", hidden, feed_forward_norms);
}

Buffer Builder::gated_hidden(Activation activation, size_t hidden_width) {
  const size_t rows = hidden_width == 0 ? layer_count(keys::kFeedForward) : hidden_width;
  const Buffer hidden = plan.buffer("hidden", rows);
  const std::string up_name = in_layer("ffn_up");
  const bool joined =
      !weights.has(in_layer("ffn_gate.weight")) && weights.rows(up_name + ".weight") == 2 * rows;
  const Linear up = weights.linear(up_name, joined ? 2 * rows : rows, width);
  const Linear gate = joined ? up.rows({0, rows}) : weights.linear(in_layer("ffn_gate"), rows, width);
  plan.add(Product{
      residual,
      input_norm(feed_forward_norms),
      {projection(gate, hidden, activation),
       projection(joined ? up.rows({rows, rows}) : up, hidden, Activation::None, Combine::Multiply)}});
  return hidden;
}

void Builder::gated_feed_forward(Activation activation) {
  add_to_residual("ffn_down", gated_hidden(activation), feed_forward_norms);
}

}  // namespace hearth
