#pragma once

#include <vector>

#include "engine/engine.h"

namespace hearth {

// In each of `streams` sequences that already hold `depth` tokens: read a prompt, then generate.
struct Workload {
  size_t prompt = 0;
  size_t generate = 0;
  size_t depth = 0;
  size_t streams = 1;

  size_t timed_tokens() const { return (prompt + generate) * streams; }
  size_t context() const;
};

// Nanoseconds for each repetition, after one warm-up. These are the engine's real steps on new random tokens;
// tokenizing, sampling and filling to the depth are not timed.
std::vector<double> time_workload(Engine& engine, const Workload& workload, size_t repetitions);

}  // namespace hearth
