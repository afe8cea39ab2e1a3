// Masks along the valid instances of the corpus's schemas, with Llama 3's vocabulary.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <sstream>

#include "base/file.h"
#include "base/json.h"
#include "base/stopwatch.h"
#include "formats/model_files.h"
#include "grammar/compile.h"
#include "grammar/matcher.h"
#include "tokenizer/tokenizer.h"

namespace hearth::grammar {
namespace {

double percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * (values.size() - 1))];
}

void corpus_masks(benchmark::State& state) {
  const char* corpus = std::getenv("HEARTH_CORPUS");
  if (corpus == nullptr) return state.SkipWithError("HEARTH_CORPUS is not set");
  const Tokenizer tokenizer(open_model(std::string(corpus) + "/vocab/ggml-vocab-llama-bpe.gguf"));
  const TokenTrie trie(tokenizer, tokenizer.size());
  std::vector<double> compiles, masks;
  double refused_tokens = 0;
  while (state.KeepRunning()) {
    std::istringstream lines(read_file(std::string(corpus) + "/json-schema/schemas.jsonl"));
    for (std::string line; std::getline(lines, line);) {
      const Json record = parse_json(line, "the corpus");
      const std::string schema = record["schema"].dump();
      try {
        const Stopwatch compiling;
        const Grammar grammar = compile_json_schema(schema);
        compiles.push_back(compiling.seconds() * 1e6);
        for (const Json& test : record["tests"]) {
          if (test["valid"] != true) continue;
          Matcher matcher(grammar, trie);
          for (const Token token : tokenizer.encode(test["data"].dump(), {false, false})) {
            const Stopwatch masking;
            const bool allowed = is_allowed(matcher.mask(), token);
            masks.push_back(masking.seconds() * 1e6);
            refused_tokens += allowed ? 0 : 1;
            if (!matcher.accept(token)) break;
          }
        }
      } catch (const Error&) {
        ++state.counters["refused_schemas"].value;
      }
    }
  }
  state.counters["masks"] = masks.size();
  state.counters["refused_tokens"] = refused_tokens;
  state.counters["mask_mean_us"] = std::accumulate(masks.begin(), masks.end(), 0.0) / masks.size();
  state.counters["mask_p50_us"] = percentile(masks, 0.5);
  state.counters["mask_p99_us"] = percentile(masks, 0.99);
  state.counters["compile_p50_us"] = percentile(compiles, 0.5);
  state.counters["compile_max_us"] = percentile(compiles, 1);
}
BENCHMARK(corpus_masks)->Iterations(1);

}  // namespace
}  // namespace hearth::grammar
