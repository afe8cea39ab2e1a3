#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <span>
#include <string>

#include "engine/generation.h"
#include "sampling/options.h"

namespace hearth {

// A logit that is never drawn.
constexpr float kBannedLogit = -1e30F;

// The far end of one reply. No two of its methods run at once.
class Recipient {
 public:
  virtual ~Recipient() = default;

  // These three run on any thread of the pool, and may throw to fail the reply. Drafts are checked one token
  // at a time, so they see only tokens that are final, and a constraint has nothing to roll back.

  // Sets the logits of tokens that may not come next to kBannedLogit.
  virtual void mask(std::span<float> /*logits*/) {}
  // The tokens that mask() will insist on next, which make a draft.
  virtual std::span<const Token> forced() { return {}; }
  // Takes the next token, and says whether it ends the reply.
  virtual std::optional<Finish> take(ScoredToken token) = 0;

  // The rest run on the scheduler's thread and must not throw.

  // `differs_at` is where the prompt parts from all that the cache has, if it does not simply go further.
  virtual void start(size_t /*cached_tokens*/, std::optional<size_t> /*differs_at*/) {}
  virtual void progress(size_t /*done_tokens*/, double /*seconds*/) {}
  virtual void take_prompt_scores(std::vector<ScoredToken>&& /*scores*/) {}
  // After each step, once the prompt is read.
  virtual void flush() {}
  // How many of the tokens taken come before the answer, as reasoning does.
  virtual size_t answer_begin() const { return 0; }
  // One of these two comes last.
  virtual void finish(Finish reason, const Timings& timings) = 0;
  virtual void fail(const std::string& message) = 0;
};

// One reply to generate. The prompt is shorter than the context and not empty, and it and the sampling are
// valid.
struct Job {
  std::shared_ptr<const std::vector<Token>> prompt;
  std::shared_ptr<Recipient> recipient;
  SamplingOptions sampling = {};
  size_t max_tokens = std::numeric_limits<size_t>::max();
  std::optional<size_t> logprobs = {};  // set: score each token, with this many of the likeliest
  bool score_prompt = false;
  uint64_t scope = 0;
  bool use_cache = true;
  bool use_drafts = true;
  std::vector<size_t> turning_points = {};  // positions at which later prompts may part from this one
  std::shared_ptr<const std::atomic<bool>> cancelled = {};
};

}  // namespace hearth
