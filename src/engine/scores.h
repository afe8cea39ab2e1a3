#pragma once

#include <span>

#include "engine/generation.h"

namespace hearth {

// The logarithm of the sum of the exponentials: a logit less this is a log probability.
float log_total(std::span<const float> logits);

// `token` and the `top` likeliest ones, with their log probabilities.
ScoredToken score(std::span<const float> logits, Token token, size_t top);

}  // namespace hearth
