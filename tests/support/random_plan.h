#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <vector>

#include "cpu/executor.h"
#include "formats/convert.h"

namespace hearth::testing {

using Table = std::vector<std::vector<float>>;  // [row][column]

inline Table random_table(std::mt19937& random, size_t rows, size_t columns, float deviation = 1) {
  std::normal_distribution<float> normal(0, deviation);
  Table table(rows, std::vector<float>(columns));
  for (auto& row : table) std::ranges::generate(row, [&] { return normal(random); });
  return table;
}

// A matrix that owns its rows.
inline Matrix matrix_of(TensorType type, size_t columns, std::vector<std::string> rows) {
  const auto owned = std::make_shared<std::vector<std::string>>(std::move(rows));
  return {type, owned->size(), columns, [owned](size_t row, char*) { return (*owned)[row].data(); }, {}};
}

inline Matrix matrix_of(const Table& table) {
  std::vector<std::string> rows;
  for (const auto& row : table)
    rows.emplace_back(reinterpret_cast<const char*>(row.data()), row.size() * sizeof(float));
  return matrix_of(TensorType::F32, table[0].size(), rows);
}

inline Table table_of(const Matrix& matrix) {
  Table table(matrix.rows, std::vector<float>(matrix.columns));
  for (size_t row = 0; row < matrix.rows; ++row)
    dequantize(matrix.type, matrix.row(row, nullptr), table[row]);
  return table;
}

// Random blocks, keeping those whose largest value is of a usual size.
inline Matrix random_matrix(std::mt19937& random, TensorType type, size_t rows, size_t columns) {
  const TypeInfo& info = type_info(type);
  std::vector<std::string> blocks;
  std::vector<float> values(info.block_values);
  while (blocks.size() < 61) {
    std::string block(info.block_bytes, '\0');
    std::ranges::generate(block, [&] { return static_cast<char>(random()); });
    dequantize(type, block.data(), values);
    if (std::ranges::all_of(values, [](float value) { return std::abs(value) < 4; }) &&
        std::ranges::any_of(values, [](float value) { return std::abs(value) > 0.25F; })) {
      blocks.push_back(block);
    }
  }
  std::vector<std::string> bytes(rows);
  for (std::string& row : bytes) {
    while (row.size() < row_bytes(type, columns)) row += blocks[random() % blocks.size()];
  }
  return matrix_of(type, columns, bytes);
}

// A buffer that holds row t of `table` for the token t.
inline Buffer add_input(Plan& plan, std::string_view name, const Table& table) {
  const Buffer buffer = plan.buffer(name, table[0].size());
  plan.add(Embed{plan.add(matrix_of(table)), buffer});
  return buffer;
}

// The plan's result for one sequence of the tokens 0, 1, 2..., in steps of at most settings.rows.
inline Table run_plan(const Plan& plan, cpu::Settings settings, size_t tokens) {
  settings.outputs = settings.rows;
  const cpu::MemoryLayout layout(plan, settings);
  ThreadPool pool(settings.threads);
  Reservation weights(layout.weight_bytes);
  weights.commit(layout.weight_bytes);
  cpu::pack_weights(plan, layout, settings, pool, weights.data());
  cpu::Executor executor(plan, layout, *settings.kernels, weights.data(), pool);

  // Pages and states start as NaN, since what an earlier user left in them must not matter.
  const size_t page_bytes = std::max(layout.page_bytes, layout.window_page_bytes);
  const size_t page_count = divide_up(tokens, kPagePositions);
  const size_t bytes = page_bytes * page_count + layout.sequence_state_bytes;
  Reservation memory(bytes);
  memory.commit(bytes);
  std::fill_n(memory.data(), bytes, '\xFF');
  std::vector<char*> pages;
  while (pages.size() < page_count) pages.push_back(memory.data() + pages.size() * page_bytes);

  Table results;
  while (results.size() < tokens) {
    std::vector<Row> rows;
    std::vector<uint32_t> outputs;
    for (uint32_t at = results.size(); at < tokens && rows.size() < settings.rows; ++at) {
      outputs.push_back(rows.size());
      rows.push_back({static_cast<Token>(at), at, at + 1});
    }
    const Run run{0, rows.size(), pages, pages, memory.data() + page_bytes * page_count};
    executor.run({rows, {&run, 1}, outputs});
    for (const size_t output : outputs)
      results.emplace_back(executor.result(output).begin(), executor.result(output).end());
  }
  return results;
}

// The largest error of a row, relative to that row's length. NaN counts as infinite.
inline double relative_error(const Table& actual, const Table& expected) {
  double worst = 0;
  for (size_t row = 0; row < expected.size(); ++row) {
    double error = 0;
    double length = 0;
    for (size_t i = 0; i < expected[row].size(); ++i) {
      error += std::pow(actual.at(row).at(i) - expected[row][i], 2);
      length += std::pow(expected[row][i], 2);
    }
    worst = std::isnan(error) ? INFINITY : std::max(worst, std::sqrt(error / length));
  }
  return worst;
}

}  // namespace hearth::testing
