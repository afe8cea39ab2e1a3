#pragma once

#include <algorithm>

#include "base/thread_pool.h"
#include "cpu/memory_layout.h"
#include "plan/step.h"

// How each op runs on the CPU: it states what it needs at load, and then runs without allocating.
namespace hearth::cpu {

struct Needs {
  size_t shared_bytes = 0;
  size_t private_bytes = 0;  // for each thread
  std::vector<MatrixId> packed = {};
};

// What an op works with during a step.
struct Workspace {
  const Plan& plan;
  const MemoryLayout& layout;
  const Kernels& kernels;
  ThreadPool& pool;
  const char* weights = nullptr;
  char* memory = nullptr;
  Step step = {};
  size_t rows = 0;            // fewer than the step's after KeepOutputs
  size_t rows_looked_up = 0;  // since the embedding table last left memory

  float* row(const MemoryLayout::Rows& rows_at, size_t index) const {
    return reinterpret_cast<float*>(memory + rows_at.at) + index * rows_at.stride;
  }
  float* row(Buffer buffer, size_t index) const {
    return row(layout.buffers[buffer.id], index) + buffer.first;
  }
  size_t stride(Buffer buffer) const { return layout.buffers[buffer.id].stride; }
  const char* matrix(MatrixId id) const { return weights + layout.matrices[id]; }
  char* shared_scratch() const { return memory + layout.shared_at; }
  char* private_scratch(size_t thread) const {
    return memory + layout.private_at + thread * layout.private_bytes;
  }

  // Calls work(row, thread) for `count` rows of about `width` values, on other threads only if that pays.
  template <class Work>
  void for_each_row(size_t count, size_t width, const Work& work) const {
    constexpr size_t kUnitValues = 16384;
    const size_t unit_rows = divide_up(kUnitValues, width);
    pool.for_each(divide_up(count, unit_rows), [&](size_t unit, size_t thread) {
      for (size_t index = unit * unit_rows; index < std::min(count, (unit + 1) * unit_rows); ++index)
        work(index, thread);
    });
  }
};

NormTask norm_task(const std::optional<Norm>& norm);

Needs needs_of(const Embed& op, const Plan& plan, const Settings& settings);
Needs needs_of(const Normalize& op, const Plan& plan, const Settings& settings);
Needs needs_of(const Product& op, const Plan& plan, const Settings& settings);
Needs needs_of(const Attention& op, const Plan& plan, const Settings& settings);
Needs needs_of(const Experts& op, const Plan& plan, const Settings& settings);
Needs needs_of(const DeltaRule& op, const Plan& plan, const Settings& settings);
Needs needs_of(const KeepOutputs& op, const Plan& plan, const Settings& settings);

void run(const Embed& op, Workspace& space);
void run(const Normalize& op, Workspace& space);
void run(const Product& op, Workspace& space);
void run(const Attention& op, Workspace& space);
void run(const Experts& op, Workspace& space);
void run(const DeltaRule& op, Workspace& space);
void run(const KeepOutputs& op, Workspace& space);

size_t state_bytes(const StateShape& shape);

// Takes the step's rows from the journal, starting at `journal_row`, and applies them to the state.
void replay(const DeltaRule& op, Workspace& space, size_t journal_row);

// Fills the tables of the plan's rotations for the step's rows.
void prepare_rotations(Workspace& space);

}  // namespace hearth::cpu
