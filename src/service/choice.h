#pragma once

#include <atomic>

#include "engine/job.h"
#include "service/guide.h"
#include "service/prompt_map.h"
#include "service/request.h"

namespace hearth {

// What the choices of one request share.
struct Exchange {
  Tokenizer tokenizer;
  Listener listener = {};
  size_t prompt_tokens = 0;
  PromptMap map = PromptMap(0);
  ReplyContext reply = {};
  std::vector<std::string> stop_strings = {};
  std::vector<Token> end_tokens = {};
  std::optional<size_t> reasoning_budget = {};
  std::vector<Token> reasoning_close = {};
  std::shared_ptr<const Guide> guide = {};  // null if the reply is free
  bool logs_misses = false;
  size_t unfinished = 0;
  std::shared_ptr<std::atomic<bool>> cancelled = std::make_shared<std::atomic<bool>>(false);
  std::shared_ptr<void> place_in_queue = {};  // given up before the last event

  void send(Event event);
};

// Turns one reply's tokens into events.
class Choice : public Recipient {
 public:
  Choice(std::shared_ptr<Exchange> exchange, size_t index);

  void mask(std::span<float> logits) override;
  std::span<const Token> forced() override;
  std::optional<Finish> take(ScoredToken token) override;

  void start(size_t cached_tokens, std::optional<size_t> differs_at) override;
  void progress(size_t done_tokens, double seconds) override;
  void take_prompt_scores(std::vector<ScoredToken>&& scores) override;
  void flush() override;
  size_t answer_begin() const override { return answer_begin_; }
  void finish(Finish reason, const Timings& timings) override;
  void fail(const std::string& message) override;

 private:
  void add(std::vector<ReplyDelta> deltas);
  void enforce_budget();

  std::shared_ptr<Exchange> exchange_;
  ReplyParser parser_;
  std::optional<Guide> guide_;
  Output output_;  // not yet sent
  size_t cached_tokens_ = 0;
  size_t taken_ = 0;
  size_t reasoning_tokens_ = 0;
  size_t answer_begin_ = 0;
  std::span<const Token> forced_;
};

}  // namespace hearth
