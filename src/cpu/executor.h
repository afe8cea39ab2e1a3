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

  // Brings the state up to date with the first `rows` rows of one of the last step's runs, which has a
  // journal row.
  void replay(const Step& step, const Run& run, size_t rows);

  // Runs the draft head on a step with one row in each run. Each row's `hidden` is its input, or empty for
  // that of the sequence's last token, and becomes its output.
  void guess(const Step& step, std::span<std::vector<float>* const> hidden);

  // The plan's result for one of the last step's outputs.
  std::span<float> result(size_t output) const;

  // Time spent in each of the plan's ops so far.
  std::span<const double> op_seconds() const { return op_seconds_; }

 private:
  void begin(const Step& step);
  void run_all(const std::vector<Op>& ops);
  void fill_draft_head(const DraftHead& head);
  float* last_hidden(const Run& run) const;

  Reservation memory_;
  Workspace space_;
  std::vector<double> op_seconds_;
};

}  // namespace hearth::cpu
