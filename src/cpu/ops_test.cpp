// Each op against a scalar reference, on every instruction set, and bit for bit across steps and threads.
#include <gtest/gtest.h>

#include <numeric>

#include "cpu/instruction_sets.h"
#include "cpu/pack.h"
#include "support/random_plan.h"

namespace hearth::cpu {
namespace {

using namespace hearth::testing;

double dot(const float* a, const float* b, size_t count) { return std::inner_product(a, a + count, b, 0.0); }
double silu(double x) { return x / (1 + std::exp(-x)); }

std::vector<float> times(const Table& matrix, const std::vector<float>& input) {
  std::vector<float> output;
  for (const auto& row : matrix) output.push_back(dot(row.data(), input.data(), input.size()));
  return output;
}

class Ops : public ::testing::TestWithParam<const Kernels*> {
 protected:
  void check(const Table& expected, double tolerance, size_t cache_bits = 16) {
    const auto run = [&](size_t threads, size_t rows) {
      return run_plan(plan, {GetParam(), threads, rows, rows, cache_bits, cache_bits}, expected.size());
    };
    const Table whole = run(1, expected.size());
    EXPECT_LT(relative_error(whole, expected), tolerance);
    EXPECT_TRUE(run(3, 1) == whole);
    EXPECT_TRUE(run(2, 7) == whole);
    EXPECT_TRUE(run(1, 26) == whole);
    plan = {};
  }

  Plan plan;
  std::mt19937 random{1};
};

// Inputs are whole numbers up to 127 times a scale for each block, which int8 holds exactly.
TEST_P(Ops, ProductOfEveryType) {
  for (const TypeInfo& info : kTensorTypes) {
    SCOPED_TRACE(info.name);
    const size_t columns = info.block_values == 1 ? 45 : 3 * info.block_values;
    Table inputs(41, std::vector<float>(columns));
    for (size_t row = 0; row < inputs.size(); ++row) {
      for (size_t i = 0; i < columns; ++i) {
        // Rows 0 and 1 are all at the extremes, where narrow sums would overflow.
        const int code =
            row == 1 ? -127 : (row == 0 || i % 32 == 0 ? 127 : static_cast<int>(random() % 255) - 127);
        inputs[row][i] = std::ldexp(code, -static_cast<int>(i / info.block_values % 3));
      }
    }
    const Matrix matrix = random_matrix(random, info.type, 75, columns);
    const Buffer input = add_input(plan, "input", inputs);
    plan.result = plan.buffer("result", matrix.rows);
    plan.add(Product{input, {}, {{plan.add(matrix), plan.result}}});
    const Table weights = table_of(matrix);
    for (auto& row : inputs) row = times(weights, row);
    check(inputs, 1e-5);
  }
}

TEST_P(Ops, PackedWeightsAreWithinATenthOfTheirSizeOnDisk) {
  for (const TypeInfo& info : kTensorTypes) {
    const Matrix matrix{info.type, 64, 512, {}, {}};
    EXPECT_LE(packed_bytes(matrix, GetParam()->strip_rows), matrix.bytes() * 11 / 10) << info.name;
  }
}

TEST_P(Ops, NormalizedProductWithMixedTypesAndEveryActivation) {
  using enum Activation;
  const std::pair<Activation, double (*)(double)> activations[] = {
      {Silu, silu},
      {Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {Tanh, [](double x) { return std::tanh(x); }},
      {GeluTanh, [](double x) { return x / 2 * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x))); }},
      {GeluErf, [](double x) { return x / 2 * (1 + std::erf(x / std::sqrt(2))); }},
      {ClampedGate, [](double x) { return silu(1.702 * std::min(x, 7.0)) / 1.702; }},
      {ClampedUp, [](double x) { return std::clamp(x, -7.0, 7.0) + 1; }}};
  for (const auto& [activation, function] : activations) {
    SCOPED_TRACE(static_cast<int>(activation));
    Table rows = random_table(random, 9, 45);
    const Table vectors = random_table(random, 3, 45);
    const Norm norm{vectors[0], 0.1F, activation == Tanh, vectors[1]};
    const Table gate = random_table(random, 45, 45, 0.4F);
    const Matrix up = random_matrix(random, TensorType::BF16, 45, 45);
    const Buffer input = add_input(plan, "input", rows);
    plan.result = plan.buffer("result", 45);
    plan.add(Product{input,
                     norm,
                     {{plan.add(matrix_of(gate)), plan.result, vectors[2], activation},
                      {plan.add(up), plan.result, {}, None, Combine::Multiply, 0.5F}}});
    for (auto& row : rows) {
      const double mean = norm.centered ? std::accumulate(row.begin(), row.end(), 0.0) / 45 : 0;
      const double deviation = std::sqrt(dot(row.data(), row.data(), 45) / 45 - mean * mean + norm.epsilon);
      for (size_t i = 0; i < 45; ++i) row[i] = (row[i] - mean) / deviation * norm.weight[i] + norm.bias[i];
      const std::vector<float> gates = times(gate, row);
      row = times(table_of(up), row);
      for (size_t i = 0; i < 45; ++i) row[i] *= function(gates[i] + vectors[2][i]) / 2;
    }
    check(rows, 1e-5);
  }
}

struct AttentionCase {
  size_t tokens, heads, kv_heads, size, window;
  bool adjacent, sinks;
  size_t bits;
  double tolerance;
};

Table rotated(Table rows, size_t size, const Rotation& rotation) {
  const size_t pairs = rotation.frequencies.size();
  for (size_t position = 0; position < rows.size(); ++position) {
    for (size_t i = 0; i < rows[0].size() / size * pairs; ++i) {
      float* first = &rows[position][i / pairs * size + i % pairs * (rotation.adjacent_pairs ? 2 : 1)];
      float* second = first + (rotation.adjacent_pairs ? 1 : pairs);
      const double angle = static_cast<double>(position) * rotation.frequencies[i % pairs];
      std::tie(*first, *second) = std::pair(*first * std::cos(angle) - *second * std::sin(angle),
                                            *second * std::cos(angle) + *first * std::sin(angle));
    }
  }
  return rows;
}

Table attention_reference(const Attention& op, size_t window, const Table& queries, const Table& keys,
                          const Table& values) {
  Table output(queries.size(), std::vector<float>(op.heads * op.head_size));
  for (size_t row = 0; row < queries.size(); ++row) {
    for (size_t head = 0; head < op.heads; ++head) {
      const size_t shared = head / (op.heads / op.kv_heads) * op.head_size;
      float* result = &output[row][head * op.head_size];
      double total = op.sinks.empty() ? 0 : std::exp(op.sinks[head]);
      for (size_t seen = window == 0 || row < window ? 0 : row + 1 - window; seen <= row; ++seen) {
        const double weight = std::exp(
            op.score_scale * dot(&queries[row][head * op.head_size], &keys[seen][shared], op.head_size));
        total += weight;
        const float* value = &values[seen][shared];
        for (size_t i = 0; i < op.head_size; ++i) result[i] += weight * value[i];
      }
      for (size_t i = 0; i < op.head_size; ++i) result[i] /= total;
    }
  }
  return output;
}

TEST_P(Ops, Attention) {
  for (const AttentionCase& test : {AttentionCase{530, 3, 1, 16, 0, false, false, 16, 2e-3},
                                    {300, 4, 2, 40, 70, true, true, 16, 2e-3},
                                    {40, 14, 1, 128, 5, false, false, 16, 2e-3},
                                    {270, 2, 2, 64, 0, false, false, 8, 0.03},
                                    {70, 4, 2, 96, 0, true, true, 4, 0.3}}) {
    SCOPED_TRACE(test.tokens);
    const Table queries = random_table(random, test.tokens, test.heads * test.size, 1.5F);
    const Table keys = random_table(random, test.tokens, test.kv_heads * test.size);
    const Table values = random_table(random, test.tokens, test.kv_heads * test.size);
    const Rotation rotation{{1, 0.3F, 0.1F, 0.03F, 0.01F}, test.adjacent};
    Attention op{add_input(plan, "queries", queries),
                 add_input(plan, "keys", keys),
                 add_input(plan, "values", values),
                 plan.result = plan.buffer("result", test.heads * test.size),
                 test.heads,
                 test.kv_heads,
                 test.size};
    op.cache = plan.add(CacheShape{test.kv_heads, test.size, test.window});
    op.score_scale = 1 / std::sqrt(static_cast<float>(test.size));
    op.rotation = plan.add(rotation);
    if (test.sinks) op.sinks = random_table(random, 1, test.heads, 2)[0];
    plan.add(op);
    check(attention_reference(op, test.window, rotated(queries, test.size, rotation),
                              rotated(keys, test.size, rotation), values),
          test.tolerance, test.bits);
  }
}

// Equal weights on equal, largest values give the largest integer sums that there can be.
TEST_P(Ops, AttentionSumsDoNotOverflow) {
  const Table ones(kSpanPositions, std::vector<float>(32, 1.0F));
  const Buffer input = add_input(plan, "input", ones);
  plan.result = plan.buffer("result", 32);
  plan.add(Attention{input, input, input, plan.result, 1, 1, 32, plan.add(CacheShape{1, 32})});
  check(ones, 1e-2);
}

TEST_P(Ops, Experts) {
  for (const bool renormalize : {true, false}) {
    Table rows = random_table(random, 60, 40);
    const Table scores = random_table(random, rows.size(), 7);
    plan.result = add_input(plan, "result", rows);
    Experts op{plan.result, {}, add_input(plan, "scores", scores), plan.result, {}, 3, renormalize};
    std::vector<Table> weights;
    const auto projection = [&](size_t outputs, size_t inputs) {
      return Projection{
          plan.add(matrix_of(weights.emplace_back(random_table(random, outputs, inputs, 0.2F)))), {}};
    };
    while (op.experts.size() < 7) {
      op.experts.push_back({projection(50, 40), projection(50, 40), projection(40, 50)});
      op.experts.back().gate.activation = Activation::Silu;
    }
    plan.add(op);

    for (size_t row = 0; row < rows.size(); ++row) {
      std::vector<size_t> order = {0, 1, 2, 3, 4, 5, 6};
      std::ranges::sort(order, std::greater(), [&](size_t expert) { return scores[row][expert]; });
      double total = 0;
      for (size_t rank = 0; rank < (renormalize ? 3 : 7); ++rank) total += std::exp(scores[row][order[rank]]);
      const std::vector<float> input = rows[row];
      for (const size_t expert : std::span(order).first(3)) {
        std::vector<float> hidden = times(weights[3 * expert + 1], input);
        const std::vector<float> gates = times(weights[3 * expert], input);
        for (size_t i = 0; i < hidden.size(); ++i) hidden[i] *= silu(gates[i]);
        const std::vector<float> output = times(weights[3 * expert + 2], hidden);
        for (size_t i = 0; i < output.size(); ++i)
          rows[row][i] += std::exp(scores[row][expert]) / total * output[i];
      }
    }
    check(rows, 1e-5);
  }
}

TEST_P(Ops, DeltaRule) {
  const StateShape shape{.key_heads = 2, .key_size = 12, .value_heads = 3, .value_size = 41, .taps = 4};
  const Table mixed = random_table(random, 50, shape.channels());
  const Table strengths = random_table(random, mixed.size(), 3, 0.3F);
  const Table steps = random_table(random, mixed.size(), 3);
  const DeltaRule op{add_input(plan, "mixed", mixed),
                     add_input(plan, "strength", strengths),
                     add_input(plan, "step", steps),
                     plan.result = plan.buffer("result", 3 * 41),
                     plan.add(shape),
                     random_table(random, 1, 4 * shape.channels(), 0.5F)[0],
                     {-0.1F, -0.5F, -0.02F},
                     {1, 0, 1},
                     1e-3F};
  plan.add(op);

  Table expected(mixed.size());
  Table state(3 * 41, std::vector<float>(12));  // [value dimension][key dimension]
  for (size_t row = 0; row < mixed.size(); ++row) {
    std::vector<float> x(shape.channels());
    for (size_t i = 0; i < x.size(); ++i) {
      for (size_t back = 0; back < 4 && back <= row; ++back)
        x[i] += op.convolution[(3 - back) * x.size() + i] * mixed[row - back][i];
      x[i] = silu(x[i]);
    }
    for (size_t at = 0; at < 4 * 12; at += 12) {
      const double length = std::sqrt(dot(&x[at], &x[at], 12) + op.epsilon);
      for (float& value : std::span(x).subspan(at, 12)) value /= length;
    }
    for (size_t dimension = 0; dimension < state.size(); ++dimension) {
      const size_t head = dimension / 41;
      const float* query = &x[op.key_head_of[head] * 12];
      const float* key = query + 2 * 12;
      std::vector<float>& memory = state[dimension];
      for (float& value : memory)
        value *= std::exp(op.decay_rates[head] * std::log1p(std::exp(steps[row][head])));
      const double change = strengths[row][head] * (x[4 * 12 + dimension] - dot(memory.data(), key, 12));
      for (size_t i = 0; i < 12; ++i) memory[i] += key[i] * change;
      expected[row].push_back(dot(memory.data(), query, 12) / std::sqrt(12));
    }
  }
  check(expected, 1e-5);
}

INSTANTIATE_TEST_SUITE_P(Sets, Ops, ::testing::ValuesIn(supported_kernels()),
                         [](const auto& test) { return std::string(test.param->name); });

}  // namespace
}  // namespace hearth::cpu
