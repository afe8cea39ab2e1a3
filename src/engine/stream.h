#pragma once

#include "base/stopwatch.h"
#include "cache/prefix_tree.h"
#include "draft/drafter.h"
#include "engine/engine.h"
#include "engine/job.h"
#include "sampling/sampler.h"

namespace hearth {

// A job on its way through the scheduler.
struct Stream {
  explicit Stream(Job from) : job(std::move(from)) {}

  // What it has while it is running. A parked stream gives it up, and later reads its tokens like a prompt.
  Sequence& sequence() { return running.value(); }
  size_t position() const { return running.value().tokens().size(); }
  size_t unread() const { return tokens.size() - position(); }
  bool has_started() const { return !tokens.empty(); }
  bool is_generating() const { return timings.reply_tokens > 0 && unread() == 1; }
  bool is_scoring() const { return job.score_prompt && !has_read_prompt; }
  bool is_cancelled() const { return job.cancelled && *job.cancelled; }
  bool has_ended() const { return finish || error; }

  // The tokens that it has to get into the cache before it can draw another.
  std::span<const Token> wanted() const { return has_started() ? tokens : *job.prompt; }
  // How many of those may come from the cache.
  size_t most_cached() const;
  // How many more it may draft.
  size_t draft_room(size_t context) const;

  void add_mark(size_t mark);

  // Draws a token from each of `count` outputs for as long as those in `fed` turn out right, and drafts the
  // next ones. Streams may do so on many threads at once.
  void draw(Engine& engine, size_t first_output, size_t count) noexcept;

  Job job;
  std::vector<Token> tokens;  // the prompt and the reply so far; empty until it starts
  std::optional<Sequence> running;
  std::optional<Sampler> sampler;
  std::optional<Drafter> drafter;
  std::vector<Token> fed;  // to the current step, when it is generating: its last token and a draft

  std::optional<Sequence> follower;  // the same tokens, or the first of them, in a draft model

  std::vector<size_t> marks;  // rising positions at which its pages go into the tree, with a checkpoint
  size_t stored = 0;          // the latest of them
  // It waits until that stream has read its prompt or stored so many tokens, which it then need not compute.
  std::weak_ptr<Stream> leader;
  size_t awaited = 0;

  bool has_read_prompt = false;
  std::vector<ScoredToken> prompt_scores;
  Stopwatch stopwatch;  // since it started, and then since it read its prompt
  Timings timings;
  std::optional<Finish> finish;
  std::optional<std::string> error;

 private:
  void draw_one(std::span<float> logits, size_t context);

  std::vector<float> raw_logits_;
};

}  // namespace hearth
