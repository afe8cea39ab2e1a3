#pragma once

#include <span>
#include <vector>

#include "base/token.h"
#include "sampling/options.h"

namespace hearth {

// Draws tokens from logits, with no sorting and no allocation. It keeps nothing between draws: the random
// number is keyed by the seed and the position, so a token does not depend on when or how often it is drawn.
class Sampler {
 public:
  Sampler(SamplingOptions options, size_t vocabulary);

  // The token that follows `history`. Changes `logits`, and fails if any of them is not finite.
  Token sample(std::span<float> logits, std::span<const Token> history);

 private:
  struct Candidate {
    float logit;
    Token token;
    // The likelier one comes first, and of two equals the lower id.
    bool operator<(const Candidate& other) const {
      return logit > other.logit || (logit == other.logit && token < other.token);
    }
  };

  void apply_bias_and_penalties(std::span<float> logits, std::span<const Token> history);
  void find_maxima(std::span<const float> logits);
  void collect(std::span<const float> logits, float floor);
  void keep_top_k(std::span<const float> logits, size_t count);
  void keep_mass(double wanted);
  void keep_up_to(Candidate last);
  double mass(std::span<const Candidate> candidates) const;
  Token draw(size_t position);

  SamplingOptions options_;
  float maximum_ = 0;
  std::vector<float> block_maxima_;
  std::vector<Candidate> candidates_;  // always in the order of their ids
  std::vector<Candidate> ranked_;      // scratch for selection
  std::vector<uint32_t> counts_;       // of each token in the penalty window; zeros between draws
};

}  // namespace hearth
