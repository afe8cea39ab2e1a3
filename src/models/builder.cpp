#include "models/builder.h"

#include "base/error.h"

namespace hearth {
namespace {

constexpr Key kDraftLayers = {"nextn_predict_layers", ""};
constexpr Key kActivation = {"", "hidden_activation|hidden_act|activation_function"};
constexpr Key kRmsEpsilon = {"attention.layer_norm_rms_epsilon", "rms_norm_eps"};
constexpr Key kCenteredEpsilon = {"attention.layer_norm_epsilon", "layer_norm_eps|layer_norm_epsilon"};

}  // namespace

Builder::Builder(const ModelFiles& files, const Settings& model_settings, Weights& model_weights,
                 size_t requested_context, Pooling chosen_pooling)
    : settings(model_settings), weights(model_weights), is_checkpoint(files.is_checkpoint) {
  stored_layers = settings.count(keys::kLayers, 1, limits::kLayers);
  layers = stored_layers - settings.count(kDraftLayers, 0, stored_layers - 1, 0);
  for (size_t draft = layers; draft < stored_layers; ++draft) weights.ignore("blk." + std::to_string(draft));
  width = settings.count(keys::kWidth, 1, limits::kWidth);
  trained_context = settings.count(keys::kContext, 1, limits::kContext);
  context = requested_context == 0 ? trained_context : requested_context;
  pooling =
      chosen_pooling == Pooling::None && weights.has("cls.output.weight") ? Pooling::Rank : chosen_pooling;
  residual = plan.buffer("residual", width);
}

std::string Builder::in_layer(std::string_view name) const {
  return "blk." + std::to_string(layer).append(".").append(name);
}

size_t Builder::layer_count(Key key, std::optional<size_t> fallback) const {
  // An array may hold 0 for the layers that never ask.
  const size_t count = settings.counts(key, stored_layers, 0, limits::kWidth, fallback)[layer];
  if (count == 0) fail("the model's {} is 0 for layer {}, but must be at least 1", settings.name(key), layer);
  return count;
}

Activation Builder::activation(Activation usual) const {
  using enum Activation;
  if (!settings.has(kActivation)) return usual;
  constexpr Activation kMeanings[] = {Silu, Silu, GeluErf, GeluTanh, GeluTanh};
  return kMeanings[settings.choice(kActivation, {"silu", "swish", "gelu", "gelu_new", "gelu_pytorch_tanh"})];
}

float Builder::epsilon() const { return settings.real(centered_norms ? kCenteredEpsilon : kRmsEpsilon); }

Norm Builder::norm(const std::string& name, size_t size) {
  Norm result{weights.vector(name + ".weight", size), epsilon(), centered_norms,
              weights.optional_vector(name + ".bias", size)};
  for (float& weight : result.weight) weight += is_checkpoint ? checkpoint_norm_offset : 0;
  return result;
}

std::optional<Norm> Builder::input_norm(const NormPlaces& places) {
  if (places.input.empty()) return {};
  return norm(in_layer(places.input), width);
}

Projection Builder::projection(Linear linear, Buffer output, Activation activation, Combine combine) {
  return {plan.add(std::move(linear.matrix)), output, std::move(linear.bias), activation, combine};
}

Projection Builder::projection(const std::string& name, Buffer input, Buffer output, Activation activation,
                               Combine combine) {
  return projection(weights.linear(name, output.width, input.width), output, activation, combine);
}

void Builder::add_to_residual(std::string_view name, Buffer input, const NormPlaces& places) {
  if (places.output.empty()) {
    plan.add(
        Product{input, {}, {projection(in_layer(name), input, residual, Activation::None, Combine::Add)}});
  } else {
    const Buffer update = plan.buffer("update", width);
    plan.add(Product{input, {}, {projection(in_layer(name), input, update)}});
    plan.add(Normalize{update, residual, norm(in_layer(places.output), width), Combine::Add});
  }
  if (!places.sum.empty()) plan.add(Normalize{residual, residual, norm(in_layer(places.sum), width)});
}

void Builder::end_mixing(std::vector<Buffer> live) {
  if (layer + 1 != layers || plan.draft_head) return;  // a draft head needs every row
  live.push_back(residual);
  live.insert(live.end(), lasting.begin(), lasting.end());
  plan.add(KeepOutputs{std::move(live)});
}

}  // namespace hearth
