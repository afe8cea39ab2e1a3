#pragma once

#include <span>

#include "base/reservation.h"
#include "cpu/ops.h"

namespace hearth::cpu {

// Packs the plan's matrices into layout.weight_bytes zeroed bytes.
void pack_weights(const Plan& plan, const MemoryLayout& layout, const Settings& settings, ThreadPool& pool,
                  char* output);

// Runs a plan on the CPU. It takes all of its memory at construction.
class Executor {
 public:
  // The arguments must outlive it.
  Executor(const Plan& plan, const MemoryLayout& layout, const Kernels& kernels, const char* weights,
           ThreadPool& pool);

  void run(const Step& step);

  // Brings the recurrent state up to date with a step of one run, whose rows the last step left in the
  // journal.
  void replay(const Step& step, size_t journal_row);

  // The plan's result for one of the last step's outputs.
  std::span<float> result(size_t output) const;

  // Time spent in each of the plan's ops so far.
  std::span<const double> op_seconds() const { return op_seconds_; }

 private:
  Reservation memory_;
  Workspace space_;
  std::vector<double> op_seconds_;
};

}  // namespace hearth::cpu
