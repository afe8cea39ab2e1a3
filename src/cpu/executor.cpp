#include "cpu/executor.h"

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
    : memory_(layout.workspace_bytes), space_{plan, layout, kernels, pool, weights, memory_.data()} {
  memory_.commit(layout.workspace_bytes);
}

void Executor::run(const Step& step) {
  space_.step = step;
  space_.rows = step.rows.size();
  prepare_rotations(space_);
  for (const Op& op : space_.plan.ops) {
    if (space_.rows == 0) break;
    std::visit([&](const auto& kind) { cpu::run(kind, space_); }, op);
  }
}

std::span<float> Executor::result(size_t output) const {
  return {space_.row(space_.plan.result, output), space_.plan.result.width};
}

}  // namespace hearth::cpu
