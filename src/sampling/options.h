#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/token.h"

namespace hearth {

struct ModelFiles;

struct LogitBias {
  Token token = 0;
  double bias = 0;  // minus infinity bans the token
};

// In the order in which they apply. Order and defaults are llama.cpp's.
struct SamplingOptions {
  std::vector<LogitBias> logit_bias = {};
  int64_t repeat_last_n = 64;  // tokens that the penalties look back over; -1: all
  double repeat_penalty = 1;
  double presence_penalty = 0;
  double frequency_penalty = 0;
  int64_t top_k = 40;  // 0 or less: off
  double top_p = 0.95;
  double min_p = 0.05;
  double temperature = 0.8;  // 0 or less: always the likeliest token
  uint64_t seed = 0;
};

// The defaults above, with what the model's makers recommend in their place.
SamplingOptions model_sampling(const ModelFiles& files);

// Fails, naming the option, for a value that means nothing.
void validate(const SamplingOptions& options, size_t vocabulary);

}  // namespace hearth
