#include "engine/timing.h"

#include <algorithm>
#include <random>

#include "base/arithmetic.h"
#include "base/stopwatch.h"
#include "plan/step.h"

namespace hearth {
namespace {

class Streams {
 public:
  Streams(Engine& engine, const Ceiling& ceiling, size_t count)
      : engine_(engine), ceiling_(ceiling), tokens_(engine.step_rows()) {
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
    least_seconds_ = 0;
  }

  // For the steps since the last rewind.
  double least_seconds() const { return least_seconds_; }

 private:
  void flush(size_t& used) {
    least_seconds_ += ceiling_.least_seconds(feeds_);
    engine_.step(feeds_);
    feeds_.clear();
    used = 0;
  }

  Engine& engine_;
  const Ceiling& ceiling_;
  double least_seconds_ = 0;
  std::vector<Sequence> sequences_;
  std::vector<Token> tokens_;
  std::vector<Feed> feeds_;
  std::minstd_rand random_;
};

}  // namespace

size_t Workload::context() const { return round_up(depth + prompt + generate, kPagePositions) * streams; }

Measurement time_workload(Engine& engine, const Ceiling& ceiling, const Workload& workload,
                          size_t repetitions) {
  Streams streams(engine, ceiling, workload.streams);
  streams.grow(workload.depth + std::min(workload.prompt, engine.step_rows()));
  if (workload.prompt == 0) streams.grow(workload.depth + 1);

  Measurement result;
  result.op_seconds.resize(engine.op_seconds().size());
  while (result.nanoseconds.size() < repetitions) {
    streams.rewind(workload.depth);
    std::ranges::transform(result.op_seconds, engine.op_seconds(), result.op_seconds.begin(), std::minus());
    const Stopwatch stopwatch;
    for (size_t generated = 0; generated <= workload.generate; ++generated) {
      streams.grow(workload.depth + workload.prompt + generated);
    }
    result.nanoseconds.push_back(1e9 * stopwatch.seconds());
    std::ranges::transform(result.op_seconds, engine.op_seconds(), result.op_seconds.begin(), std::plus());
  }
  result.least_nanoseconds = 1e9 * streams.least_seconds();
  return result;
}

}  // namespace hearth
