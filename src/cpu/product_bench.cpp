// The product kernel by itself, on one thread, for each instruction set, type and number of rows.
//   cpu_bench --benchmark_filter='avx512/Q4_K/'
#include <benchmark/benchmark.h>

#include <cstring>
#include <string>

#include "base/reservation.h"
#include "cpu/instruction_sets.h"

namespace hearth::cpu {
namespace {

// Far more than the caches hold, so that weights come from memory as they do in a model.
constexpr size_t kWeightBytes = size_t{256} << 20;
constexpr size_t kOutputs = 1024;

const char* weights() {
  static Reservation memory(kWeightBytes);
  static const void* filled = (memory.commit(kWeightBytes), std::memset(memory.data(), 0x3C, kWeightBytes));
  return static_cast<const char*>(filled);
}

void product(benchmark::State& state, const Kernels* kernels, TensorType type) {
  const size_t columns = state.range(0);
  const size_t rows = state.range(1);
  const size_t stride = round_up(input_row_bytes(input_format(type), columns), 64) | 64;
  const size_t matrix_bytes = kOutputs * packed_row_bytes(type, columns);
  const size_t outputs_at = product_scratch_bytes(columns) + rows * stride;
  const size_t bytes = outputs_at + rows * (kOutputs + 16) * sizeof(float);
  Reservation memory(bytes);
  memory.commit(bytes);
  char* inputs = memory.data() + product_scratch_bytes(columns);
  const std::vector<float> values(columns, 1.0F);
  for (size_t row = 0; row < rows; ++row)
    kernels->encode(input_format(type), values.data(), columns, inputs + row * stride);

  ProductTask task{.type = type,
                   .columns = columns,
                   .weights = weights(),
                   .end_strip = kOutputs / kernels->strip_rows,
                   .rows = rows,
                   .inputs = inputs,
                   .input_stride = stride,
                   .outputs = reinterpret_cast<float*>(memory.data() + outputs_at),
                   .output_stride = kOutputs + 16,
                   .scratch = memory.data()};
  size_t matrix = 0;
  for ([[maybe_unused]] auto iteration : state) {
    task.weights = weights() + matrix++ % (kWeightBytes / matrix_bytes) * matrix_bytes;
    kernels->multiply(task);
  }
  const auto rate = [](size_t count) {
    return benchmark::Counter(static_cast<double>(count), benchmark::Counter::kIsIterationInvariantRate);
  };
  state.counters["weight_bytes"] = rate(matrix_bytes);
  state.counters["multiply_adds"] = rate(rows * columns * kOutputs);
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const Kernels* kernels : supported_kernels()) {
    for (const TypeInfo& info : kTensorTypes) {
      const std::string name = std::string(kernels->name) + "/" + std::string(info.name);
      benchmark::RegisterBenchmark(name.c_str(), product, kernels, info.type)
          ->ArgsProduct({{2048, 8192}, {1, 2, 5, 8, 16, 24, 32, 64, 256, 512}});
    }
  }
  return true;
}();

}  // namespace
}  // namespace hearth::cpu
