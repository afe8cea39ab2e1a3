#pragma once

#include <span>

#include "base/reservation.h"
#include "cpu/ops.h"

namespace hearth::cpu {

// Runs a plan on the CPU. It packs the weights and takes all of its memory at construction.
class Executor {
 public:
  // `plan` and `pool` must outlive it.
  Executor(const Plan& plan, const Settings& settings, ThreadPool& pool);

  void run(const Step& step);

  // The plan's result for one of the last step's outputs.
  std::span<float> result(size_t output) const;

 private:
  MemoryLayout layout_;
  Reservation weights_;
  Reservation memory_;
  Workspace space_;
};

}  // namespace hearth::cpu
