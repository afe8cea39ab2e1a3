#include <cmath>

#include "cpu/ops.h"

// A layer's state is [value_heads][slices of kLineLanes value dimensions][key_size][kLineLanes] floats,
// followed by the convolution's last inputs. The op uses up `mixed` and `step`, which it changes in place.
namespace hearth::cpu {
namespace {

size_t head_slices(const StateShape& shape) { return divide_up(shape.value_size, kLineLanes); }
size_t slice_floats(const StateShape& shape) { return shape.key_size * kLineLanes; }
size_t matrix_floats(const StateShape& shape) {
  return shape.value_heads * head_slices(shape) * slice_floats(shape);
}

float* state_of(const DeltaRule& op, const Workspace& space, const Run& run) {
  return reinterpret_cast<float*>(run.state + space.layout.states[op.state]);
}

bool starts_sequence(const Workspace& space, const Run& run) {
  return space.step.rows[run.first_row].position == 0;
}

// Calls copy(an input's row, its place in the journal, floats) for each of the op's inputs.
template <class Copy>
void pair_with_journal(const DeltaRule& op, const Workspace& space, size_t first_row, size_t rows,
                       size_t journal_row, const Copy& copy) {
  const StateShape& shape = space.plan.states[op.state];
  space.for_each_row(rows, shape.channels(), [&](size_t offset, size_t /*thread*/) {
    float* kept = space.row(space.layout.journals[op.state], journal_row + offset);
    copy(space.row(op.mixed, first_row + offset), kept, shape.channels());
    copy(space.row(op.step, first_row + offset), kept + shape.channels(), shape.value_heads);
    copy(space.row(op.strength, first_row + offset), kept + shape.channels() + shape.value_heads,
         shape.value_heads);
  });
}

// The part of the state that a run works on: itself or, for rows that may be taken back, a copy. The part is
// `lines` times `floats`, `stride` apart in both.
float* working_state(const Workspace& space, const Run& run, size_t thread, float* part, size_t lines,
                     size_t floats, size_t stride) {
  float* working = run.journal_row ? reinterpret_cast<float*>(space.private_scratch(thread)) : part;
  for (size_t line = 0; line < lines; ++line) {
    if (starts_sequence(space, run)) {
      std::fill_n(working + line * stride, floats, 0.0F);
    } else if (working != part) {
      std::copy_n(part + line * stride, floats, working + line * stride);
    }
  }
  return working;
}

void convolve(const DeltaRule& op, const StateShape& shape, const Workspace& space) {
  const size_t channels = shape.channels();
  const size_t unit_channels =
      round_up(std::max<size_t>(divide_up(channels, 2 * space.pool.threads()), 256), 64);
  const size_t parts = divide_up(channels, unit_channels);
  space.pool.for_each(space.step.runs.size() * parts, [&](size_t unit, size_t thread) {
    const Run& run = space.step.runs[unit / parts];
    const size_t first = unit % parts * unit_channels;
    const size_t count = std::min(unit_channels, channels - first);
    float* history = state_of(op, space, run) + matrix_floats(shape) + first;
    history = working_state(space, run, thread, history, shape.taps - 1, count, channels);
    // A few rows at a time, which the processor can follow as sequential streams.
    constexpr size_t kRowsAtOnce = 8;
    for (size_t done = 0; done < run.rows; done += kRowsAtOnce) {
      space.kernels.convolve({.channels = count,
                              .taps = shape.taps,
                              .rows = std::min(kRowsAtOnce, run.rows - done),
                              .weights = op.convolution.data() + first,
                              .history = history,
                              .stride = channels,
                              .values = space.row(op.mixed, run.first_row + done) + first,
                              .value_stride = space.stride(op.mixed)});
    }
  });
}

// Scales queries and keys, and turns each step into a decay.
void prepare_rows(const DeltaRule& op, const StateShape& shape, const Workspace& space) {
  // Length 1 is a root mean square of 1 / sqrt(size). Queries also carry the output's 1 / sqrt(size).
  const auto size = static_cast<float>(shape.key_size);
  const NormTask key_norm = {.enabled = true, .epsilon = op.epsilon / size, .scale = 1 / std::sqrt(size)};
  const NormTask query_norm = {.enabled = true, .epsilon = op.epsilon / size, .scale = 1 / size};
  space.for_each_row(space.rows, shape.channels(), [&](size_t row, size_t /*thread*/) {
    for (size_t head = 0; head < 2 * shape.key_heads; ++head) {
      float* values = space.row(op.mixed, row) + head * shape.key_size;
      space.kernels.normalize(head < shape.key_heads ? query_norm : key_norm, values, shape.key_size, values);
    }
    float* steps = space.row(op.step, row);
    for (size_t head = 0; head < shape.value_heads; ++head) {
      const float softplus = steps[head] > 20 ? steps[head] : std::log1p(std::exp(steps[head]));
      // The floor keeps subnormal floats, which are slow on some processors, out of the state.
      steps[head] = std::exp(std::max(op.decay_rates[head] * softplus, -40.0F));
    }
  });
}

}  // namespace

size_t state_bytes(const StateShape& shape) {
  return (matrix_floats(shape) + (shape.taps - 1) * shape.channels()) * sizeof(float);
}

Needs needs_of(const DeltaRule& op, const Plan& plan, const Settings& /*settings*/) {
  const StateShape& shape = plan.states[op.state];
  return {.private_bytes = std::max(slice_floats(shape), shape.taps * shape.channels()) * sizeof(float)};
}

void replay(const DeltaRule& op, Workspace& space, size_t journal_row) {
  pair_with_journal(op, space, 0, space.rows, journal_row,
                    [](float* input, const float* kept, size_t floats) { std::copy_n(kept, floats, input); });
  run(op, space);
}

void run(const DeltaRule& op, Workspace& space) {
  const StateShape& shape = space.plan.states[op.state];
  for (const Run& run : space.step.runs) {
    if (!run.journal_row) continue;
    pair_with_journal(
        op, space, run.first_row, run.rows, *run.journal_row,
        [](const float* input, float* kept, size_t floats) { std::copy_n(input, floats, kept); });
  }
  convolve(op, shape, space);
  prepare_rows(op, shape, space);

  const size_t slices = shape.value_heads * head_slices(shape);
  const size_t key_width = shape.key_heads * shape.key_size;
  const size_t runs = space.step.runs.size();
  space.pool.for_each(runs * slices, [&](size_t unit, size_t thread) {
    const Run& run = space.step.runs[unit / slices];
    const size_t head = unit % slices / head_slices(shape);
    const size_t first = unit % head_slices(shape) * kLineLanes;
    const float* mixed = space.row(op.mixed, run.first_row);
    const float* queries = mixed + op.key_head_of[head] * shape.key_size;
    float* slice = state_of(op, space, run) + unit % slices * slice_floats(shape);
    float* state = working_state(space, run, thread, slice, 1, slice_floats(shape), 0);
    space.kernels.delta_rule(
        {.key_size = shape.key_size,
         .dimensions = std::min(kLineLanes, shape.value_size - first),
         .rows = run.rows,
         .state = state,
         .queries = queries,
         .keys = queries + key_width,
         .values = mixed + 2 * key_width + head * shape.value_size + first,
         .stride = space.stride(op.mixed),
         .decays = space.row(op.step, run.first_row) + head,
         .strengths = space.row(op.strength, run.first_row) + head,
         .decay_stride = space.stride(op.step),
         .strength_stride = space.stride(op.strength),
         .outputs = space.row(op.output, run.first_row) + head * shape.value_size + first,
         .output_stride = space.stride(op.output)});
  });
}

}  // namespace hearth::cpu
