#pragma once

#include <span>

#include "engine/generation.h"

namespace hearth {

// The logarithm of the sum of the exponentials: a logit less this is a log probability.
// Logits more than `depth` below the largest are left out; at 30, four million of them add under a millionth.
float log_total(std::span<const float> logits, float depth = 30);

// `token` and the `top` likeliest ones, with their log probabilities.
ScoredToken score(std::span<const float> logits, Token token, size_t top);

}  // namespace hearth
