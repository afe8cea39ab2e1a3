#include "sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace hearth {
namespace {

// One pass finds each block's maximum; all later work skips the blocks that cannot hold a candidate.
constexpr size_t kBlock = 64;
// Stands in for infinity, so that a sum of logits is finite exactly when the model's were.
constexpr float kHuge = 1e30F;
// Logits this far below the maximum add less than a millionth to the mass, even four million of them.
constexpr float kNegligible = 30;

using Floats = float __attribute__((vector_size(16)));
constexpr size_t kLanes = sizeof(Floats) / sizeof(float);

[[noreturn]] void fail_not_finite() {
  fail("the model gave logits that are NaN or infinite, so its weights are damaged; download it again");
}

void replace_logit(float& logit, double value) {
  if (!std::isfinite(logit)) fail_not_finite();
  logit = static_cast<float>(std::clamp<double>(value, -kHuge, kHuge));
}

// SplitMix64's output function (Steele, Lea and Flood).
uint64_t mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// In [0, 1).
double uniform(uint64_t seed, uint64_t position) {
  return static_cast<double>(mix(mix(seed) + (position + 1) * 0x9E3779B97F4A7C15) >> 11) * 0x1p-53;
}

}  // namespace

Sampler::Sampler(SamplingOptions options, size_t vocabulary)
    : options_(std::move(options)), block_maxima_((vocabulary + kBlock - 1) / kBlock) {
  validate(options_, vocabulary);
  if (options_.temperature <= 0) options_.top_k = 1;
  candidates_.reserve(vocabulary);
  ranked_.reserve(vocabulary);
  if (options_.repeat_penalty != 1 || options_.presence_penalty != 0 || options_.frequency_penalty != 0) {
    counts_.resize(vocabulary);
  }
}

Token Sampler::sample(std::span<float> logits, std::span<const Token> history) {
  apply_bias_and_penalties(logits, history);
  find_maxima(logits);

  // Each filter keeps the likeliest tokens up to some rank. So min-p, which is cheap, can go before top-p,
  // as long as top-p measures against the mass that it would have seen.
  const float min_p_floor = maximum_ + std::log(static_cast<float>(options_.min_p));
  const bool has_top_p = options_.top_p < 1;
  if (options_.top_k > 0 && static_cast<size_t>(options_.top_k) < logits.size()) {
    keep_top_k(logits, options_.top_k);
  } else {
    collect(logits, has_top_p ? maximum_ - kNegligible : min_p_floor);
  }
  const double total = has_top_p ? mass(candidates_) : 0;
  // Tokens below this hold less than 1 - p of the mass together, so top-p drops them all.
  const double top_p_floor = maximum_ + std::log((1 - options_.top_p) * total / candidates_.size());
  const float floor = std::min(maximum_, std::max(min_p_floor, static_cast<float>(top_p_floor)));
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.logit < floor; });
  if (has_top_p) keep_mass(options_.top_p * total);
  return draw(history.size());
}

void Sampler::apply_bias_and_penalties(std::span<float> logits, std::span<const Token> history) {
  for (const auto& [token, bias] : options_.logit_bias) replace_logit(logits[token], logits[token] + bias);
  if (counts_.empty()) return;

  const auto window = history.last(std::min(history.size(), static_cast<size_t>(options_.repeat_last_n)));
  for (const Token token : window) ++counts_[token];
  for (const Token token : window) {
    const uint32_t count = std::exchange(counts_[token], 0);
    const double logit = logits[token];
    if (count == 0 || logit == -kHuge) continue;
    const double repeated = logit > 0 ? logit / options_.repeat_penalty : logit * options_.repeat_penalty;
    replace_logit(logits[token], repeated - count * options_.frequency_penalty - options_.presence_penalty);
  }
}

void Sampler::find_maxima(std::span<const float> logits) {
  const size_t whole_blocks = logits.size() / kBlock;
  Floats sums = {};
  for (size_t block = 0; block < whole_blocks; ++block) {
    Floats maxima = Floats{} - kHuge;
    Floats block_sums = {};
#pragma GCC unroll 16
    for (size_t i = 0; i < kBlock; i += kLanes) {
      Floats values;
      std::memcpy(&values, &logits[block * kBlock + i], sizeof(values));
      maxima = maxima > values ? maxima : values;
      block_sums += values;
    }
    sums += block_sums;
    block_maxima_[block] = std::max(std::max(maxima[0], maxima[1]), std::max(maxima[2], maxima[3]));
  }
  float sum = sums[0] + sums[1] + sums[2] + sums[3];
  const auto rest = logits.subspan(whole_blocks * kBlock);
  for (const float logit : rest) sum += logit;
  if (!std::isfinite(sum)) fail_not_finite();

  if (!rest.empty()) block_maxima_.back() = std::ranges::max(rest);
  maximum_ = std::ranges::max(block_maxima_);
  if (maximum_ <= -kHuge) fail("logit_bias bans every token");
}

void Sampler::collect(std::span<const float> logits, float floor) {
  candidates_.clear();
  for (size_t block = 0; block < block_maxima_.size(); ++block) {
    if (block_maxima_[block] < floor) continue;
    for (size_t id = block * kBlock; id < std::min(logits.size(), (block + 1) * kBlock); ++id) {
      if (logits[id] >= floor) candidates_.push_back({logits[id], static_cast<Token>(id)});
    }
  }
}

void Sampler::keep_top_k(std::span<const float> logits, size_t count) {
  const auto rank = [&] {
    std::nth_element(ranked_.begin(), ranked_.begin() + static_cast<ptrdiff_t>(count - 1), ranked_.end());
    return ranked_[count - 1];
  };
  // At least k logits reach the k-th highest block maximum, and seldom many more.
  ranked_.resize(block_maxima_.size());
  for (size_t block = 0; block < ranked_.size(); ++block) ranked_[block] = {block_maxima_[block], 0};
  collect(logits, count <= ranked_.size() ? rank().logit : -kHuge);
  ranked_ = candidates_;
  keep_up_to(rank());
}

// Keeps the fewest likeliest candidates that reach `wanted`, found by halving the range that holds the last.
void Sampler::keep_mass(double wanted) {
  ranked_ = candidates_;
  std::span<Candidate> range = ranked_;
  while (range.size() > 1) {
    const auto likelier = range.first(range.size() / 2);
    std::nth_element(range.begin(), range.begin() + std::ssize(likelier), range.end());
    const double likelier_mass = mass(likelier);
    if (likelier_mass >= wanted) {
      range = likelier;
    } else {
      wanted -= likelier_mass;
      range = range.subspan(likelier.size());
    }
  }
  keep_up_to(range[0]);
}

void Sampler::keep_up_to(Candidate last) {
  std::erase_if(candidates_, [&](const Candidate& candidate) { return last < candidate; });
}

double Sampler::mass(std::span<const Candidate> candidates) const {
  double sum = 0;
  for (const Candidate& candidate : candidates) sum += std::exp(candidate.logit - maximum_);
  return sum;
}

Token Sampler::draw(size_t position) {
  if (candidates_.size() == 1) return candidates_[0].token;
  double total = 0;
  for (Candidate& candidate : candidates_) {
    float& weight = candidate.logit;
    weight = weight == -kHuge ? 0 : std::exp(static_cast<float>((weight - maximum_) / options_.temperature));
    total += weight;
  }
  // The same additions in the same order, so the running sum passes the target at a weight above zero.
  const double target = uniform(options_.seed, position) * total;
  double sum = 0;
  for (const auto& [weight, token] : candidates_) {
    sum += weight;
    if (sum > target) return token;
  }
  return candidates_.back().token;
}

}  // namespace hearth
