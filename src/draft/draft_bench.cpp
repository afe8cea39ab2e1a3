#include <benchmark/benchmark.h>

#include <random>

#include "draft/drafter.h"

namespace hearth {
namespace {

constexpr size_t kTokens = 100'000;

// Frequent tokens and copied passages, as in code.
std::vector<Token> text(size_t count) {
  std::mt19937 random(1);
  std::vector<Token> tokens;
  while (tokens.size() < count) {
    for (size_t fresh = 0; fresh < 20; ++fresh)
      tokens.push_back(static_cast<Token>(random() % (1 << random() % 17)));
    const size_t from = random() % tokens.size();
    for (size_t at = 0, length = random() % 100; at < length; ++at) tokens.push_back(tokens[from + at]);
  }
  tokens.resize(count);
  return tokens;
}

void index_prompt(benchmark::State& state) {
  const std::vector<Token> tokens = text(kTokens);
  while (state.KeepRunning()) benchmark::DoNotOptimize(NgramMap().update(tokens));
}

// Takes one token, and drafts from the map and the shared table.
void draft(benchmark::State& state) {
  const std::vector<Token> tokens = text(kTokens + state.max_iterations);
  DraftMemory memory({});
  memory.end(memory.begin(0, {}), std::span(tokens).first(kTokens));
  Drafter drafter = memory.begin(0, {});
  size_t size = kTokens;
  drafter.advance(std::span(tokens).first(size), 48);
  while (state.KeepRunning()) drafter.advance(std::span(tokens).first(++size), 48);
}

BENCHMARK(index_prompt)->Unit(benchmark::kMillisecond);
BENCHMARK(draft)->Iterations(20'000);

}  // namespace
}  // namespace hearth
