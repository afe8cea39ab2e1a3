// Rotary positions, and the ways of stretching them over a longer context.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/limits.h"
#include "models/builder.h"

namespace hearth {
namespace {

constexpr float kTurn = 2 * std::numbers::pi_v<float>;

// Checkpoints keep these in any of three objects, depending on their age and on whether some layers differ.
#define HEARTH_ROPE_PATHS(name) \
  "rope_scaling." name "|rope_parameters." name "|rope_parameters.full_attention." name
constexpr Key kBase = {"rope.freq_base", HEARTH_ROPE_PATHS("rope_theta") "|rope_theta"};
constexpr Key kDimensions = {"rope.dimension_count", ""};
constexpr Key kRotatedShare = {"", HEARTH_ROPE_PATHS("partial_rotary_factor") "|partial_rotary_factor"};
constexpr Key kScaling = {"rope.scaling.type", HEARTH_ROPE_PATHS("rope_type") "|" HEARTH_ROPE_PATHS("type")};
constexpr Key kFactor = {"rope.scaling.factor", HEARTH_ROPE_PATHS("factor")};
constexpr Key kOldFactor = {"rope.scale_linear", ""};
constexpr Key kOriginalContext = {
    "rope.scaling.original_context_length",
    "original_max_position_embeddings|" HEARTH_ROPE_PATHS("original_max_position_embeddings")};
constexpr Key kLowTurns = {"", HEARTH_ROPE_PATHS("low_freq_factor")};
constexpr Key kHighTurns = {"", HEARTH_ROPE_PATHS("high_freq_factor")};
constexpr Key kFastTurns = {"rope.scaling.yarn_beta_fast", HEARTH_ROPE_PATHS("beta_fast")};
constexpr Key kSlowTurns = {"rope.scaling.yarn_beta_slow", HEARTH_ROPE_PATHS("beta_slow")};
constexpr Key kRoundRamp = {"", HEARTH_ROPE_PATHS("truncate")};
constexpr Key kRampShare = {"rope.scaling.yarn_ext_factor", ""};
constexpr Key kMagnitude = {"rope.scaling.yarn_attn_factor", HEARTH_ROPE_PATHS("attention_factor")};
constexpr Key kExtraMagnitude = {"rope.scaling.attn_factor", ""};
constexpr Key kMagnitudeGrowth = {"", HEARTH_ROPE_PATHS("mscale")};
constexpr Key kMagnitudeDecline = {"rope.scaling.yarn_log_multiplier", HEARTH_ROPE_PATHS("mscale_all_dim")};
constexpr Key kLongDivisors = {"", HEARTH_ROPE_PATHS("long_factor")};
constexpr Key kShortDivisors = {"", HEARTH_ROPE_PATHS("short_factor")};

constexpr Key kWindowBase = {"rope.freq_base_swa",
                             "rope_parameters.sliding_attention.rope_theta|rope_local_base_freq"};
constexpr Key kWindowDimensions = {"rope.dimension_count_swa", ""};
constexpr Key kWindowScaling = {"", "rope_parameters.sliding_attention.rope_type"};

float read_base(const Settings& settings, Key key) {
  const float base = settings.real(key, 10000);
  if (base <= 1) fail("the model's {} is {}, but must be more than 1", settings.name(key), base);
  return base;
}

Rotation plain_rotation(size_t dimensions, float base) {
  Rotation rotation;
  for (size_t i = 0; i + 1 < dimensions; i += 2) {
    rotation.frequencies.push_back(1 /
                                   std::pow(base, static_cast<float>(i) / static_cast<float>(dimensions)));
  }
  return rotation;
}

void divide(Rotation& rotation, const std::vector<float>& divisors) {
  for (size_t pair = 0; pair < divisors.size(); ++pair) rotation.frequencies[pair] /= divisors[pair];
}

// Divides a frequency by `factor` to the extent `slowed`, which is clamped to between 0 and 1.
void blend(float& frequency, float factor, float slowed) {
  frequency = std::lerp(frequency, frequency / factor, std::clamp(slowed, 0.0F, 1.0F));
}

// Pairs that turn few times in the original context are slowed, and those that turn often are kept.
void scale_like_llama3(const Builder& model, float factor, Rotation& rotation) {
  const Settings& settings = model.settings;
  const auto original = static_cast<float>(model.original_context());
  const float low = settings.real(kLowTurns, 1);
  const float high = settings.real(kHighTurns, 4);
  for (float& frequency : rotation.frequencies) {
    const float turns = frequency * original / kTurn;
    blend(frequency, factor, turns < low ? 1 : (high - turns) / std::max(high - low, 1e-6F));
  }
}

// The same idea with a ramp over the pairs' indices, and a larger magnitude.
void scale_like_yarn(const Builder& model, float base, float factor, bool rounds_ramp, Rotation& rotation) {
  const Settings& settings = model.settings;
  const auto original = static_cast<float>(model.original_context());
  const auto pairs = static_cast<float>(rotation.frequencies.size());
  const auto pair_with = [&](float turns) {
    return pairs * std::log(original / (turns * kTurn)) / std::log(base);
  };
  float first = pair_with(settings.real(kFastTurns, 32));
  float last = pair_with(settings.real(kSlowTurns, 1));
  if (rounds_ramp) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0F);
  last = std::min(last, 2 * pairs - 1);
  for (size_t pair = 0; pair < rotation.frequencies.size(); ++pair) {
    blend(rotation.frequencies[pair], factor,
          (static_cast<float>(pair) - first) / std::max(last - first, 1e-3F));
  }
  settings.require(kRampShare, 1);

  const auto magnitude = [&](float rate) { return 1 + 0.1F * rate * std::log(std::max(factor, 1.0F)); };
  const float growth = settings.real(kMagnitudeGrowth, model.is_checkpoint ? 0 : 1);
  const float decline = settings.real(kMagnitudeDecline, 0);
  rotation.magnitude = settings.real(
      kMagnitude, growth != 0 && decline != 0 ? magnitude(growth) / magnitude(decline) : magnitude(1));
}

// A divisor for each pair, from one of two sets. The context that the model is loaded with chooses the set,
// and not a sequence's length, or a token's keys would change as later ones arrive.
void scale_like_longrope(Builder& model, Rotation& rotation) {
  const auto original = static_cast<float>(model.original_context());
  const bool is_long = model.context > model.original_context();
  const size_t pairs = rotation.frequencies.size();
  if (!model.is_checkpoint) {
    const std::vector<float> long_set = model.weights.vector("rope_factors_long.weight", pairs);
    const std::vector<float> short_set = model.weights.vector("rope_factors_short.weight", pairs);
    return divide(rotation, is_long ? long_set : short_set);
  }
  divide(rotation, model.settings.factors(is_long ? kLongDivisors : kShortDivisors, pairs));
  const float factor = model.settings.real(kFactor, static_cast<float>(model.trained_context) / original);
  rotation.magnitude =
      model.settings.real(kMagnitude, std::sqrt(1 + std::log(std::max(factor, 1.0F)) / std::log(original)));
}

}  // namespace

size_t Builder::original_context() const {
  return settings.count(kOriginalContext, 2, limits::kContext, trained_context);
}

Rotation Builder::rotation(size_t head_size, bool rounds_yarn_ramp) {
  settings.choice(kScaling,
                  {"none", "default", "linear", "llama3", "yarn", "longrope", "su", "proportional"});
  const std::string scaling = settings.text(kScaling, "linear");
  const float share = std::min(settings.real(kRotatedShare, 1), 1.0F);
  if (share * static_cast<float>(head_size) < 2)
    fail("the model's {} is too small", settings.name(kRotatedShare));
  const size_t dimensions =
      settings.count(kDimensions, 2, head_size, static_cast<size_t>(static_cast<float>(head_size) * share));
  const float base = read_base(settings, kBase);
  Rotation result = plain_rotation(scaling == "proportional" ? head_size : dimensions, base);
  // Proportional pairs span the whole head, but only the first ones turn.
  std::ranges::fill(std::span(result.frequencies).subspan(dimensions / 2), 0.0F);

  float factor = settings.real(kFactor, settings.real(kOldFactor, 1));
  if (factor == 0) factor = 1;  // how GGUF files say "none"
  if (scaling == "longrope" || scaling == "su" || settings.has(kLongDivisors) ||
      weights.has("rope_factors_long.weight")) {
    scale_like_longrope(*this, result);
  } else if (scaling == "linear" || scaling == "proportional") {
    for (float& frequency : result.frequencies) frequency /= factor;
  } else if (scaling == "llama3") {
    scale_like_llama3(*this, factor, result);
  } else if (scaling == "yarn") {
    scale_like_yarn(*this, base, factor, settings.flag(kRoundRamp, is_checkpoint || rounds_yarn_ramp),
                    result);
  }
  result.magnitude *= settings.real(kExtraMagnitude, 1);

  // GGUF files carry Llama 3's scaling, and proportional pairs, as a divisor for each pair.
  divide(result, weights.optional_vector("rope_freqs.weight", result.frequencies.size()));
  return result;
}

Rotation Builder::window_rotation(size_t head_size) const {
  settings.choice(kWindowScaling, {"default"});
  return plain_rotation(settings.count(kWindowDimensions, 2, head_size, head_size),
                        read_base(settings, kWindowBase));
}

}  // namespace hearth
