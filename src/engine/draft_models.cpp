// The two kinds of model that draft: a model's own draft head, and a second, smaller model.
#include <algorithm>

#include "base/error.h"
#include "engine/model_drafter.h"
#include "models/model.h"

namespace hearth {
namespace {

// Drafting gives way where the cache is full or the system has no more memory: the reply does not need it.
template <class Run>
std::optional<double> unless_short_of_memory(const Run& run) {
  try {
    return run();
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Its cache lies in the stream's own pages, so there is nothing to keep up.
class HeadDrafter : public ModelDrafter {
 public:
  HeadDrafter(Engine& engine, const DraftOptions& options) : ModelDrafter(engine, engine, options) {}

 private:
  std::optional<double> guess(std::span<Guessing* const> active) override {
    std::vector<Feed> feeds;
    std::vector<std::vector<float>*> hidden;
    for (Guessing* guessing : active) {
      feeds.push_back({&guessing->stream->sequence(), {&guessing->last, 1}});
      hidden.push_back(&guessing->hidden);
    }
    return unless_short_of_memory([&] { return engine_.guess(feeds, hidden); });
  }

  void finish(Guessing& guessing) override {
    guessing.stream->sequence().drop_drafts(guessing.stream->tokens.size() - 1);
  }
};

// A stream's follower reads only tokens that are final, and guesses go into a fork of it. So the second model
// may have layers that cannot go back.
class SecondModelDrafter : public ModelDrafter {
 public:
  SecondModelDrafter(Engine& engine, const Engine& checker, const DraftOptions& options)
      : ModelDrafter(engine, checker, options), tree_(engine.cache()) {}

  // Prompts are read at the main model's pace, so a long one holds up other streams no more than it did
  // there.
  void keep_up(std::span<const std::shared_ptr<Stream>> running) override {
    constexpr size_t kLeastRows = 64;
    size_t read = 0;
    for (const auto& stream : running) read += stream->timings.prompt_tokens;
    size_t rows = std::min(std::max(kLeastRows, read - std::min(read, read_)), engine_.step_rows());
    read_ = read;
    for (const auto& stream : running) {
      if (!stream->job.use_drafts) continue;
      const Stopwatch stopwatch;
      if (!stream->follower) {
        tree_.resume(stream->job.scope, stream->tokens, stream->tokens.size() - 1,
                     stream->follower.emplace(engine_.new_sequence()));
      }
      const size_t count =
          std::min(rows, stream->position() - std::min(stream->position(), followed(*stream)));
      if (count == 0 || (stream->is_generating() && is_ready(*stream))) continue;
      const std::vector<Token> tokens = known(std::span(stream->tokens).subspan(followed(*stream), count));
      const Feed feed{&*stream->follower, tokens, 0};
      step({&feed, 1});
      rows -= count;
      stream->drafter.value().statistics()[DraftSource::Model].begin_seconds += stopwatch.seconds();
    }
  }

  void release(Stream& stream) override {
    if (stream.follower) tree_.store(stream.job.scope, *stream.follower);
    stream.follower.reset();
  }

 private:
  static size_t followed(const Stream& stream) { return stream.follower.value().tokens().size(); }

  // What it lacks then goes into the first guess's step.
  bool is_ready(const Stream& stream) const override {
    if (!stream.follower || followed(stream) == stream.tokens.size()) return false;
    return stream.tokens.size() - followed(stream) <= engine_.step_rows() / engine_.step_outputs();
  }

  // The main model may have a few more tokens.
  std::vector<Token> known(std::span<const Token> tokens) const {
    std::vector<Token> result(tokens.begin(), tokens.end());
    std::ranges::replace_if(
        result, [&](size_t token) { return token >= engine_.vocabulary(); }, 0);
    return result;
  }

  std::optional<double> step(std::span<const Feed> feeds) {
    while (const size_t lacking = engine_.lacking_bytes(feeds)) {
      if (!tree_.evict(lacking, false) && !tree_.evict(lacking, true)) return std::nullopt;
    }
    return unless_short_of_memory([&] { return engine_.step(feeds); });
  }

  std::optional<double> guess(std::span<Guessing* const> active) override {
    std::vector<Feed> feeds;
    std::vector<std::vector<Token>> lacking;
    lacking.reserve(active.size());
    for (Guessing* guessing : active) {
      Stream& stream = *guessing->stream;
      if (guessing->draft->guesses.empty()) {
        lacking.push_back(known(std::span(stream.tokens).subspan(followed(stream))));
        feeds.push_back({&stream.follower.value(), lacking.back()});
        continue;
      }
      if (!guessing->fork) guessing->fork.emplace(engine_.cache(), 0).fork(stream.follower.value());
      feeds.push_back({&*guessing->fork, {&guessing->last, 1}});
    }
    return step(feeds);
  }

  PrefixTree tree_;
  size_t read_ = 0;  // prompt tokens of the running streams, at the last call
};

}  // namespace

std::unique_ptr<ModelDrafter> make_model_drafter(Engine& engine, Engine* draft_engine,
                                                 const DraftOptions& options) {
  if (draft_engine != nullptr) return std::make_unique<SecondModelDrafter>(*draft_engine, engine, options);
  if (engine.model().plan.draft_head && options.mtp_head)
    return std::make_unique<HeadDrafter>(engine, options);
  return nullptr;
}

}  // namespace hearth
