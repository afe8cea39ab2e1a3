#pragma once

#include "engine/engine.h"
#include "plan/plan.h"

namespace hearth {

// The fastest that this machine could run a plan: each op takes at least as long as reading its weights and
// cache from memory, and at least as long as its multiply-adds.
class Ceiling {
 public:
  // Measures the machine, with options.threads threads, for a fraction of a second.
  Ceiling(const Plan& plan, const EngineOptions& options);

  // For a step that has not been taken yet.
  double least_seconds(std::span<const Feed> feeds) const;

  double bytes_per_second = 0;
  double multiply_adds_per_second = 0;  // of int8; 16-bit ones count twice, and floats four times

 private:
  struct Cost {
    double bytes = 0;
    double multiply_adds = 0;
  };
  Cost cost(const Projection& projection) const;
  Cost cost(const Op& op, std::span<const Feed> feeds, double rows) const;

  const Plan& plan_;
  double cache_bytes_;  // of one dimension's key and value
};

}  // namespace hearth
