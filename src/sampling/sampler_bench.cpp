#include <benchmark/benchmark.h>

#include <random>

#include "sampling/sampler.h"

namespace hearth {
namespace {

constexpr size_t kVocabulary = 151'936;

// A broad tail under a few likely tokens, as language models give.
void sample(benchmark::State& state, const SamplingOptions& options) {
  std::mt19937 random(1);
  std::normal_distribution<float> tail(0, 2.5F);
  std::vector<std::vector<float>> rows(4, std::vector<float>(kVocabulary));
  for (auto& logits : rows) {
    for (float& logit : logits) logit = tail(random);
    for (int rank = 0; rank < 20; ++rank) logits[random() % kVocabulary] = 20 - 0.5F * rank;
  }
  Sampler sampler(options, kVocabulary);
  size_t turn = 0;
  while (state.KeepRunning()) benchmark::DoNotOptimize(sampler.sample(rows[++turn % rows.size()], {}));
}

BENCHMARK_CAPTURE(sample, defaults, SamplingOptions{});
BENCHMARK_CAPTURE(sample, greedy, SamplingOptions{.temperature = 0});
BENCHMARK_CAPTURE(sample, min_p_alone, SamplingOptions{.top_k = 0, .top_p = 1});
BENCHMARK_CAPTURE(sample, top_p_alone, SamplingOptions{.top_k = 0, .min_p = 0});
BENCHMARK_CAPTURE(sample, no_filter, SamplingOptions{.top_k = 0, .top_p = 1, .min_p = 0});

}  // namespace
}  // namespace hearth
