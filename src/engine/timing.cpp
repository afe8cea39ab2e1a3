#include "engine/timing.h"

#include <algorithm>
#include <chrono>
#include <random>

#include "base/arithmetic.h"
#include "plan/step.h"

namespace hearth {
namespace {

class Streams {
 public:
  Streams(Engine& engine, size_t count) : engine_(engine), tokens_(engine.step_rows()) {
    while (sequences_.size() < count) sequences_.push_back(engine.new_sequence());
    feeds_.reserve(count);
  }

  // Grows every sequence to `length`, in full steps, and computes the logits of each one's last token.
  void grow(size_t length) {
    size_t used = 0;
    for (Sequence& sequence : sequences_) {
      for (size_t missing = length - sequence.tokens().size(); missing > 0;) {
        const std::span part = std::span(tokens_).subspan(used, std::min(missing, tokens_.size() - used));
        std::ranges::generate(part, [&] { return static_cast<Token>(random_() % engine_.vocabulary()); });
        missing -= part.size();
        used += part.size();
        feeds_.push_back({&sequence, part, missing == 0 ? 1U : 0U});
        if (used == tokens_.size()) flush(used);
      }
    }
    if (used > 0) flush(used);
  }

  void rewind(size_t length) {
    for (Sequence& sequence : sequences_) sequence.truncate(length);
    grow(length);
  }

 private:
  void flush(size_t& used) {
    engine_.step(feeds_);
    feeds_.clear();
    used = 0;
  }

  Engine& engine_;
  std::vector<Sequence> sequences_;
  std::vector<Token> tokens_;
  std::vector<Feed> feeds_;
  std::minstd_rand random_;
};

}  // namespace

size_t Workload::context() const { return round_up(depth + prompt + generate, kPagePositions) * streams; }

std::vector<double> time_workload(Engine& engine, const Workload& workload, size_t repetitions) {
  Streams streams(engine, workload.streams);
  const auto time = [&](size_t prompt, size_t generate) {
    streams.rewind(workload.depth);
    const auto start = std::chrono::steady_clock::now();
    for (size_t generated = 0; generated <= generate; ++generated)
      streams.grow(workload.depth + prompt + generated);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  };
  time(std::min(workload.prompt, engine.step_rows()), std::min<size_t>(workload.generate, 1));
  std::vector<double> samples(repetitions);
  for (double& sample : samples) sample = time(workload.prompt, workload.generate);
  return samples;
}

}  // namespace hearth
