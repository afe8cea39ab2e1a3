#pragma once

#include <string>

#include "engine/scheduler.h"

namespace hearth {

// A prompt with the reply that a model once gave, or could have given.
struct Trace {
  std::string name;
  std::vector<Token> prompt;
  std::vector<Token> reply;
};

// Generates the first `count` tokens of the reply through the real steps and sampler, with each token's logit
// raised so that it is drawn. Drafts know nothing of that, so any weights of a model's shapes can time them.
Timings replay(Scheduler& scheduler, const Trace& trace, size_t count, bool use_drafts);

}  // namespace hearth
