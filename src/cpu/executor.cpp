#include "cpu/executor.h"

#include <chrono>
#include <utility>

#include "cpu/pack.h"

namespace hearth::cpu {

void pack_weights(const Plan& plan, const MemoryLayout& layout, const Settings& settings, ThreadPool& pool,
                  char* output) {
  for (MatrixId id = 0; id < plan.matrices.size(); ++id) {
    if (layout.matrices[id] == MemoryLayout::kNotPacked) continue;
    pack(plan.matrices[id], settings.kernels->strip_rows, pool, output + layout.matrices[id]);
  }
}

Executor::Executor(const Plan& plan, const MemoryLayout& layout, const Kernels& kernels, const char* weights,
                   ThreadPool& pool)
    : memory_(layout.workspace_bytes),
      space_{plan, layout, kernels, pool, weights, memory_.data()},
      op_seconds_(plan.ops.size()) {
  memory_.commit(layout.workspace_bytes);
}

void Executor::run(const Step& step) {
  space_.step = step;
  space_.rows = step.rows.size();
  prepare_rotations(space_);
  auto start = std::chrono::steady_clock::now();
  for (size_t index = 0; index < space_.plan.ops.size() && space_.rows != 0; ++index) {
    std::visit([&](const auto& op) { cpu::run(op, space_); }, space_.plan.ops[index]);
    const auto now = std::chrono::steady_clock::now();
    op_seconds_[index] += std::chrono::duration<double>(now - std::exchange(start, now)).count();
  }
}

void Executor::replay(const Step& step, size_t journal_row) {
  space_.step = step;
  space_.rows = step.rows.size();
  for (const Op& op : space_.plan.ops) {
    if (const auto* rule = std::get_if<DeltaRule>(&op)) cpu::replay(*rule, space_, journal_row);
  }
}

std::span<float> Executor::result(size_t output) const {
  return {space_.row(space_.plan.result, output), space_.plan.result.width};
}

}  // namespace hearth::cpu
