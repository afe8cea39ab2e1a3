#include "models/rotation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/limits.h"
#include "models/keys.h"

namespace hearth {
namespace {

constexpr float kTurn = 2 * std::numbers::pi_v<float>;

constexpr Key kBase = {"rope.freq_base", "rope_theta|rope_parameters.rope_theta"};
constexpr Key kDimensions = {"rope.dimension_count", ""};
constexpr Key kRotatedShare = {"", "partial_rotary_factor|rope_parameters.partial_rotary_factor"};
constexpr Key kScaling = {"rope.scaling.type",
                          "rope_scaling.rope_type|rope_scaling.type|rope_parameters.rope_type"};
constexpr Key kOldFactor = {"rope.scale_linear", ""};
constexpr Key kExtraMagnitude = {"rope.scaling.attn_factor", ""};

// Checkpoints keep these under either of two objects, depending on their age.
#define HEARTH_SCALING_PATH(name) "rope_scaling." name "|rope_parameters." name
constexpr Key kFactor = {"rope.scaling.factor", HEARTH_SCALING_PATH("factor")};
constexpr Key kOriginalContext = {"rope.scaling.original_context_length",
                                  HEARTH_SCALING_PATH("original_max_position_embeddings")};
constexpr Key kLowTurns = {"", HEARTH_SCALING_PATH("low_freq_factor")};
constexpr Key kHighTurns = {"", HEARTH_SCALING_PATH("high_freq_factor")};
constexpr Key kFastTurns = {"rope.scaling.yarn_beta_fast", HEARTH_SCALING_PATH("beta_fast")};
constexpr Key kSlowTurns = {"rope.scaling.yarn_beta_slow", HEARTH_SCALING_PATH("beta_slow")};
constexpr Key kRoundRamp = {"", HEARTH_SCALING_PATH("truncate")};
constexpr Key kMagnitude = {"", HEARTH_SCALING_PATH("attention_factor")};

float original_context(const Settings& settings) {
  return static_cast<float>(settings.count(settings.has(kOriginalContext) ? kOriginalContext : keys::kContext,
                                           1, limits::kContext));
}

// Divides a frequency by `factor` to the extent `slowed`, which is clamped to between 0 and 1.
void blend(float& frequency, float factor, float slowed) {
  frequency = std::lerp(frequency, frequency / factor, std::clamp(slowed, 0.0F, 1.0F));
}

// Pairs that turn few times in the original context are slowed, and those that turn often are kept.
void scale_like_llama3(const Settings& settings, float factor, Rotation& rotation) {
  const float low = settings.real(kLowTurns, 1);
  const float high = settings.real(kHighTurns, 4);
  for (float& frequency : rotation.frequencies) {
    const float turns = frequency * original_context(settings) / kTurn;
    blend(frequency, factor, turns < low ? 1 : (high - turns) / std::max(high - low, 1e-6F));
  }
}

// The same idea with a ramp over the pairs' indices, and a larger magnitude.
void scale_like_yarn(const Settings& settings, float base, float factor, Rotation& rotation) {
  const auto pairs = static_cast<float>(rotation.frequencies.size());
  const auto pair_with = [&](float turns) {
    return pairs * std::log(original_context(settings) / (turns * kTurn)) / std::log(base);
  };
  float first = pair_with(settings.real(kFastTurns, 32));
  float last = pair_with(settings.real(kSlowTurns, 1));
  if (settings.flag(kRoundRamp, true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0F);
  last = std::min(last, 2 * pairs - 1);
  for (size_t pair = 0; pair < rotation.frequencies.size(); ++pair) {
    blend(rotation.frequencies[pair], factor,
          (static_cast<float>(pair) - first) / std::max(last - first, 1e-3F));
  }
  rotation.magnitude = settings.real(kMagnitude, 1 + 0.1F * std::log(std::max(factor, 1.0F)));
}

}  // namespace

Rotation plain_rotation(size_t dimensions, float base) {
  Rotation rotation;
  for (size_t i = 0; i + 1 < dimensions; i += 2) {
    rotation.frequencies.push_back(1 /
                                   std::pow(base, static_cast<float>(i) / static_cast<float>(dimensions)));
  }
  return rotation;
}

Rotation read_rotation(const Settings& settings, Weights& weights, size_t head_size) {
  const float share = std::min(settings.real(kRotatedShare, 1), 1.0F);
  const size_t dimensions =
      settings.count(kDimensions, 2, head_size, static_cast<size_t>(static_cast<float>(head_size) * share));
  const float base = settings.real(kBase, 10000);
  if (base <= 1) fail("the model's {} is {}, but must be more than 1", settings.name(kBase), base);
  Rotation rotation = plain_rotation(dimensions, base);

  float factor = settings.real(kFactor, settings.real(kOldFactor, 1));
  if (factor == 0) factor = 1;  // how GGUF files say "none"
  const std::string scaling = settings.text(kScaling, "linear");
  if (scaling == "linear") {
    for (float& frequency : rotation.frequencies) frequency /= factor;
  } else if (scaling == "llama3") {
    scale_like_llama3(settings, factor, rotation);
  } else if (scaling == "yarn") {
    scale_like_yarn(settings, base, factor, rotation);
  } else if (scaling != "none" && scaling != "default") {
    fail("the model's {} is '{:.40}'; supported kinds are linear, llama3 and yarn", settings.name(kScaling),
         scaling);
  }
  rotation.magnitude *= settings.real(kExtraMagnitude, 1);

  // GGUF files carry Llama 3's scaling as a divisor for each pair.
  const std::vector<float> divisors =
      weights.optional_vector("rope_freqs.weight", rotation.frequencies.size());
  for (size_t pair = 0; pair < divisors.size(); ++pair) rotation.frequencies[pair] /= divisors[pair];
  return rotation;
}

}  // namespace hearth
