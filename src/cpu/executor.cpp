#include "cpu/executor.h"

#include "cpu/pack.h"

namespace hearth::cpu {

Executor::Executor(const Plan& plan, const Settings& settings, ThreadPool& pool)
    : layout_(plan, settings),
      weights_(layout_.weight_bytes),
      memory_(layout_.workspace_bytes),
      space_{plan, layout_, *settings.kernels, pool, weights_.data(), memory_.data()} {
  weights_.commit(layout_.weight_bytes);
  memory_.commit(layout_.workspace_bytes);
  for (MatrixId id = 0; id < plan.matrices.size(); ++id) {
    if (layout_.matrices[id] == MemoryLayout::kNotPacked) continue;
    pack(plan.matrices[id], settings.kernels->strip_rows, pool, weights_.data() + layout_.matrices[id]);
  }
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
