#include "cpu/encoded_rows.h"
#include "cpu/ops.h"
#include "cpu/pack.h"

namespace hearth::cpu {
namespace {

EncodedRows encoded_input(const Product& op, const Plan& plan) {
  EncodedRows input(op.input.width);
  for (const Projection& projection : op.projections) input.need(plan.matrices[projection.matrix].type);
  return input;
}

}  // namespace

Needs needs_of(const Product& op, const Plan& plan, const Settings& settings) {
  const EncodedRows input = encoded_input(op, plan);
  Needs needs{input.bytes(settings.rows), input.private_bytes()};
  for (const Projection& projection : op.projections) needs.packed.push_back(projection.matrix);
  return needs;
}

void run(const Product& op, Workspace& space) {
  EncodedRows input = encoded_input(op, space.plan);
  input.fill(space, norm_task(op.norm), space.row(op.input, 0), space.stride(op.input), space.rows,
             space.shared_scratch());

  const size_t strip_rows = space.kernels.strip_rows;
  size_t bytes = 0;
  size_t most_strips = 0;
  for (const Projection& projection : op.projections) {
    const Matrix& matrix = space.plan.matrices[projection.matrix];
    bytes += packed_bytes(matrix, strip_rows);
    most_strips = std::max(most_strips, divide_up(matrix.rows, strip_rows));
  }
  // A unit takes the same fraction of every matrix, so a gate and what it gates meet in one thread's cache.
  const size_t units = std::min(most_strips, product_units(space.rows, bytes));
  space.pool.for_each(units, [&](size_t unit, size_t thread) {
    for (const Projection& projection : op.projections) {
      ProductTask task = input.task(space, projection, unit, units, thread);
      task.rows = space.rows;
      task.outputs = space.row(projection.output, 0);
      task.output_stride = space.stride(projection.output);
      if (op.row_scale) {
        task.row_scales = space.row(*op.row_scale, 0);
        task.row_scale_stride = space.stride(*op.row_scale);
      }
      space.kernels.multiply(task);
    }
  });
}

}  // namespace hearth::cpu
