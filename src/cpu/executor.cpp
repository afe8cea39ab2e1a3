#include "cpu/executor.h"

#include <utility>

#include "base/stopwatch.h"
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

void Executor::begin(const Step& step) {
  space_.step = step;
  space_.rows = step.rows.size();
}

void Executor::run(const Step& step) {
  begin(step);
  prepare_rotations(space_);
  Stopwatch stopwatch;
  for (size_t index = 0; index < space_.plan.ops.size() && space_.rows != 0; ++index) {
    std::visit([&](const auto& op) { cpu::run(op, space_); }, space_.plan.ops[index]);
    op_seconds_[index] += stopwatch.lap();
  }
  if (space_.plan.draft_head) fill_draft_head(*space_.plan.draft_head);
}

void Executor::run_all(const std::vector<Op>& ops) {
  for (const Op& op : ops) std::visit([&](const auto& kind) { cpu::run(kind, space_); }, op);
}

float* Executor::last_hidden(const Run& run) const {
  return reinterpret_cast<float*>(run.state + space_.layout.last_hidden_at);
}

void Executor::fill_draft_head(const DraftHead& head) {
  const size_t width = head.hidden.width;
  space_.rows = space_.step.rows.size();
  for (const Run& run : space_.step.runs) {
    if (space_.step.rows[run.first_row].position == 0) std::fill_n(last_hidden(run), width, 0.0F);
    const float* before = last_hidden(run);
    for (size_t row = run.first_row; row < run.first_row + run.rows; ++row) {
      std::copy_n(std::exchange(before, space_.row(head.hidden, row)), width, space_.row(head.before, row));
    }
    if (!run.journal_row) std::copy_n(before, width, last_hidden(run));
  }
  run_all(head.fill);
}

void Executor::replay(const Step& step, const Run& run, size_t rows) {
  const Run kept{.rows = rows, .pages = {}, .window_pages = {}, .state = run.state};
  begin({step.rows.subspan(run.first_row, rows), {&kept, 1}, {}});
  for (const Op& op : space_.plan.ops) {
    if (const auto* rule = std::get_if<DeltaRule>(&op)) cpu::replay(*rule, space_, run.journal_row.value());
  }
  if (const std::optional<DraftHead>& head = space_.plan.draft_head) {
    std::copy_n(space_.row(head->hidden, run.first_row + rows - 1), head->hidden.width, last_hidden(run));
  }
}

void Executor::guess(const Step& step, std::span<std::vector<float>* const> hidden) {
  const DraftHead& head = space_.plan.draft_head.value();
  const size_t width = head.hidden.width;
  begin(step);
  prepare_rotations(space_);
  for (size_t row = 0; row < hidden.size(); ++row) {
    const float* before = hidden[row]->empty() ? last_hidden(step.runs[row]) : hidden[row]->data();
    std::copy_n(before, width, space_.row(head.before, row));
  }
  run_all(head.guess);
  for (size_t row = 0; row < hidden.size(); ++row) {
    hidden[row]->assign(space_.row(head.hidden, row), space_.row(head.hidden, row) + width);
  }
}

std::span<float> Executor::result(size_t output) const {
  return {space_.row(space_.plan.result, output), space_.plan.result.width};
}

}  // namespace hearth::cpu
