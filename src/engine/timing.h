#pragma once

#include <vector>

#include "engine/ceiling.h"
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

struct Measurement {
  std::vector<double> nanoseconds;  // for each repetition
  std::vector<double> op_seconds;   // for each op of the plan, over all repetitions
  double least_nanoseconds = 0;     // that one repetition could take at the machine's ceilings
};

// Times the engine's real steps on new random tokens, after one warm-up. Tokenizing, sampling and filling to
// the depth are not timed.
Measurement time_workload(Engine& engine, const Ceiling& ceiling, const Workload& workload,
                          size_t repetitions);

}  // namespace hearth
