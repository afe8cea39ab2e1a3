// Set HEARTH_MODEL to a model or a vocabulary, and HEARTH_TEXT to a text of 4 MB or more.

#include <benchmark/benchmark.h>

#include "base/environment.h"
#include "base/file.h"
#include "formats/model_files.h"
#include "tokenizer/tokenizer.h"

namespace hearth {
namespace {

Tokenizer open_tokenizer() { return Tokenizer(open_model(environment({"HEARTH_MODEL"}))); }

void load(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(open_tokenizer());
}

// The tokenizer is new every `pieces` pieces, so it never meets a piece twice.
void unseen_text(benchmark::State& state) {
  const std::string text = read_file(environment({"HEARTH_TEXT"}));
  const size_t bytes = state.range(0);
  const size_t pieces = state.range(1);
  std::optional<Tokenizer> tokenizer;
  for (size_t turn = 0; state.KeepRunning(); ++turn) {
    state.PauseTiming();
    if (turn % pieces == 0) tokenizer = open_tokenizer();
    const std::string piece = text.substr(turn % (text.size() / bytes) * bytes, bytes);
    state.ResumeTiming();
    benchmark::DoNotOptimize(tokenizer->encode(piece));
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}

void turns(benchmark::State& state) {
  const Tokenizer tokenizer = open_tokenizer();
  const std::string marker(tokenizer.piece(tokenizer.eos().value_or(0)));
  MarkedText prompt;
  for (int turn = 0; turn < state.range(0); ++turn) {
    const size_t begin = prompt.text.append(marker).append("user\n").size();
    prompt.text += "What is the square root of " + std::to_string(10'000 + turn) + ", roughly?";
    prompt.request.push_back({begin, prompt.text.size()});
    prompt.text += marker + "\n";
  }
  while (state.KeepRunning()) benchmark::DoNotOptimize(tokenizer.encode(prompt));
  state.SetBytesProcessed(state.iterations() * std::ssize(prompt.text));
}

void unbroken_run(benchmark::State& state, std::string_view part) {
  const Tokenizer tokenizer = open_tokenizer();
  std::string text;
  while (std::ssize(text) < state.range(0)) text += part;
  while (state.KeepRunning()) benchmark::DoNotOptimize(tokenizer.encode(text));
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
}

BENCHMARK(load);
BENCHMARK(unseen_text)
    ->ArgNames({"bytes", "pieces"})
    ->Args({100'000, 1})
    ->Args({100'000, 40})
    ->Iterations(40);
BENCHMARK(unseen_text)->ArgNames({"bytes", "pieces"})->Args({4'000'000, 1});
BENCHMARK(turns)->Arg(4000)->Arg(40'000);
BENCHMARK_CAPTURE(unbroken_run, letters, "a")->Arg(100'000)->Arg(1'000'000);
BENCHMARK_CAPTURE(unbroken_run, spaces, " ")->Arg(100'000)->Arg(1'000'000);

}  // namespace
}  // namespace hearth
