// The ops that treat each row by itself.
#include <cmath>
#include <cstring>

#include "base/file.h"
#include "cpu/ops.h"
#include "formats/convert.h"

namespace hearth::cpu {

NormTask norm_task(const std::optional<Norm>& norm) {
  if (!norm) return {};
  const auto data = [](const std::vector<float>& values) { return values.empty() ? nullptr : values.data(); };
  return {true, norm->centered, norm->epsilon, data(norm->weight), data(norm->bias)};
}

Needs needs_of(const Embed& op, const Plan& plan, const Settings& /*settings*/) {
  return {.private_bytes = op.output.width * sizeof(float) + plan.matrices[op.table].scratch_bytes};
}

// Tables stay in their file, and take no memory of their own.
void run(const Embed& op, Workspace& space) {
  const Matrix& table = space.plan.matrices[op.table];
  const NormTask scaling{.scale = op.scale, .combine = op.combine};
  // The system maps far more than the row that is touched, so what has been mapped is dropped every few rows.
  constexpr size_t kRowsBetweenDrops = 16;
  for (size_t first = 0; first < space.rows; first += kRowsBetweenDrops) {
    const size_t count = std::min(kRowsBetweenDrops, space.rows - first);
    space.for_each_row(count, table.columns, [&](size_t offset, size_t thread) {
      const Row& row = space.step.rows[first + offset];
      const size_t index = op.index == Embed::Index::ByToken      ? row.token
                           : op.index == Embed::Index::ByPosition ? row.position
                                                                  : row.segment;
      char* scratch = space.private_scratch(thread);
      const std::span values(reinterpret_cast<float*>(scratch), table.columns);
      dequantize(table.type, table.row(index, scratch + values.size_bytes()), values);
      space.kernels.normalize(scaling, values.data(), values.size(), space.row(op.output, first + offset));
    });
    space.rows_looked_up += count;
    if (space.rows_looked_up >= kRowsBetweenDrops && !table.mapped.empty()) {
      MappedFile::drop_pages(table.mapped);
      space.rows_looked_up = 0;
    }
  }
}

Needs needs_of(const Normalize& /*op*/, const Plan& /*plan*/, const Settings& /*settings*/) { return {}; }

void run(const Normalize& op, Workspace& space) {
  NormTask task = norm_task(op.norm);
  task.scale = op.scale;
  task.combine = op.combine;
  const size_t group = op.group == 0 ? op.input.width : op.group;
  space.for_each_row(space.rows, op.input.width, [&](size_t row, size_t /*thread*/) {
    for (size_t at = 0; at < op.input.width; at += group) {
      space.kernels.normalize(task, space.row(op.input, row) + at, group, space.row(op.output, row) + at);
    }
  });
}

Needs needs_of(const KeepOutputs& /*op*/, const Plan& /*plan*/, const Settings& /*settings*/) { return {}; }

void run(const KeepOutputs& op, Workspace& space) {
  space.rows = space.step.outputs.size();
  for (size_t kept = 0; kept < space.rows; ++kept) {
    const size_t row = space.step.outputs[kept];
    if (row == kept) continue;
    for (const Buffer buffer : op.buffers) {
      std::memcpy(space.row(buffer, kept), space.row(buffer, row), buffer.width * sizeof(float));
    }
  }
}

void prepare_rotations(Workspace& space) {
  for (size_t index = 0; index < space.plan.rotations.size(); ++index) {
    const Rotation& rotation = space.plan.rotations[index];
    const size_t pairs = rotation.frequencies.size();
    space.for_each_row(space.rows, 32 * pairs, [&](size_t row, size_t /*thread*/) {
      float* turns = space.row(space.layout.rotations[index], row);
      for (size_t pair = 0; pair < pairs; ++pair) {
        const float angle = static_cast<float>(space.step.rows[row].position) * rotation.frequencies[pair];
        turns[pair] = std::cos(angle) * rotation.magnitude;
        turns[pairs + pair] = std::sin(angle) * rotation.magnitude;
      }
    });
  }
}

}  // namespace hearth::cpu
