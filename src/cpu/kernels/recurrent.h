#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/math.h"

// The kernels of recurrent layers. Both go token by token, so cutting a run anywhere changes nothing.
namespace hearth::cpu {
namespace {

inline void convolve(const ConvolutionTask& task) {
  with_count<limits::kConvolutionTaps>(task.taps, [&]<size_t Taps>() {
    for (size_t at = 0; at < task.channels; at += kLanes) {
      const size_t lanes = task.channels - at;
      Floats weights[Taps];
      Floats inputs[Taps];
      HEARTH_UNROLL for (size_t tap = 0; tap < Taps; ++tap) {
        weights[tap] = read_first(task.weights + tap * task.stride + at, lanes);
        if (tap + 1 < Taps) inputs[tap] = read_first(task.history + tap * task.stride + at, lanes);
      }
      for (size_t row = 0; row < task.rows; ++row) {
        float* address = task.values + row * task.value_stride + at;
        inputs[Taps - 1] = read<Floats>(address);  // buffers are padded
        Floats sum{};
        HEARTH_UNROLL for (size_t tap = 0; tap < Taps; ++tap) {
          sum = fma(inputs[tap], weights[tap], sum);
          if (tap + 1 < Taps) inputs[tap] = inputs[tap + 1];
        }
        write(address, gated(sum, sum));
      }
      HEARTH_UNROLL for (size_t tap = 0; tap + 1 < Taps; ++tap) {
        write_first(task.history + tap * task.stride + at, lanes, inputs[tap]);
      }
    }
  });
}

// One sweep of the state for each token: it applies that token's update, reads its output, and reads what the
// state recalls for the next token's key. A lane is a value dimension, so no sum crosses lanes.
inline void delta_tile(const DeltaTask& task, size_t lane) {
  float* const state = task.state + lane;
  const size_t key_size = task.key_size;
  Floats recalled[2] = {};
  for (size_t i = 0; i < key_size; ++i) {
    HEARTH_UNROLL for (size_t half = 0; half < 2; ++half) {
      const float* line = state + i * kLineLanes + half * kLanes;
      __builtin_prefetch(line + key_size * kLineLanes, 1, 2);
      recalled[half] = fma(read<Floats>(line), splat(task.keys[i]), recalled[half]);
    }
  }
  const auto real_lanes = [&](size_t half) {
    return task.dimensions - lesser(task.dimensions, lane + half * kLanes);
  };
  for (size_t row = 0; row < task.rows; ++row) {
    const float* query = task.queries + row * task.stride;
    const float* key = task.keys + row * task.stride;
    const float* next_key = row + 1 < task.rows ? key + task.stride : key;
    const Floats decay = splat(task.decays[row * task.decay_stride]);
    Floats changes[2];
    Floats outputs[2] = {};
    HEARTH_UNROLL for (size_t half = 0; half < 2; ++half) {
      const float* values = task.values + row * task.stride + lane + half * kLanes;
      __builtin_prefetch(values + 2 * task.stride);
      changes[half] = fma(-decay, recalled[half], read_first(values, real_lanes(half))) *
                      task.strengths[row * task.strength_stride];
      recalled[half] = Floats{};
    }
    for (size_t i = 0; i < key_size; i += 16) {
      __builtin_prefetch(query + task.stride + i);
      __builtin_prefetch(next_key + task.stride + i);
    }
    for (size_t i = 0; i < key_size; ++i) {
      HEARTH_UNROLL for (size_t half = 0; half < 2; ++half) {
        float* line = state + i * kLineLanes + half * kLanes;
        const Floats updated = fma(changes[half], splat(key[i]), read<Floats>(line) * decay);
        outputs[half] = fma(updated, splat(query[i]), outputs[half]);
        recalled[half] = fma(updated, splat(next_key[i]), recalled[half]);
        *reinterpret_cast<Floats*>(line) = updated;
      }
    }
    HEARTH_UNROLL for (size_t half = 0; half < 2; ++half) {
      write_first(task.outputs + row * task.output_stride + lane + half * kLanes, real_lanes(half),
                  outputs[half]);
    }
  }
}

inline void delta_rule(const DeltaTask& task) {
  for (size_t lane = 0; lane < task.dimensions; lane += kTileLanes) delta_tile(task, lane);
}

}  // namespace
}  // namespace hearth::cpu
