#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "server/call.h"
#include "service/request.h"
#include "tokenizer/tokenizer.h"

namespace hearth::server {

// What has come of one choice so far. With several prompts, the choices of each follow one another.
struct Choice {
  Message message = {.role = Role::Assistant};
  std::vector<ScoredToken> prompt_scores = {};
  std::vector<Output> outputs = {};  // kept only for a reply that is not streamed
  Finished end = {};

  bool was_cut() const { return end.reason == Finish::TokenLimit || end.reason == Finish::ContextFull; }
  std::vector<ScoredToken> tokens() const;
};
using Choices = std::span<const Choice>;

// Of all choices together. Each prompt counts once.
struct Usage {
  explicit Usage(Choices choices);

  size_t prompt_tokens = 0;  // the cached ones included
  size_t reasoning_tokens = 0;
  Timings timings;
};

// Gives a reply the shape of one API. A reply that is not streamed needs only whole(). A stream calls the
// other methods, roughly in this order, and they send() its events.
class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;

  virtual HttpResponse whole(Choices choices) = 0;

  virtual void open(Choices /*choices*/) {}
  virtual void start(const Started& /*started*/) {}
  virtual void advance(size_t /*index*/, const PromptProgress& /*progress*/) {}
  // `choice` already holds the output.
  virtual void add(size_t index, const Choice& choice, const Output& output) = 0;
  virtual void finish(size_t index, const Choice& choice) = 0;
  virtual void close(Choices /*choices*/) {}
  // In place of all that is still due.
  virtual void fail(const Problem& problem);
  virtual void keep_alive() { events_ += ":\n\n"; }

  // The events sent since the last call.
  std::string take_events() { return std::exchange(events_, {}); }

 protected:
  void send(const Json& data);
  // With a name, which the data repeats as its type.
  void send(std::string_view name, const Json& data);
  void send_done() { events_ += "data: [DONE]\n\n"; }

 private:
  std::string events_;
};

// The parts that several APIs share.

Json timings_json(const Timings& timings);
Json progress_json(const PromptProgress& progress);

// A list of {id, token, bytes, logprob, top_logprobs}.
Json scores_json(std::span<const ScoredToken> tokens, const Tokenizer& tokenizer);

// The frame of OpenAI's chat and text completions.
class CompletionWriter : public ReplyWriter {
 public:
  void advance(size_t index, const PromptProgress& progress) override;
  void close(Choices choices) override;

 protected:
  struct Names {
    const char* id_prefix;
    const char* whole;
    const char* chunk;
  };

  CompletionWriter(const Call& call, const Names& names);

  // A choice of a chunk, with nothing new in it.
  virtual Json empty_choice(size_t index) const = 0;

  HttpResponse whole_with(Json listed, Choices choices) const;
  void send_chunk(Json listed);
  void send_last_chunk(Json listed, const Choice& choice);
  static const char* finish_reason(const Choice& choice);

 private:
  Json frame(const char* object, Json listed) const;

  Names names_;
  std::string id_;
  std::string model_;
  int64_t created_ = unix_time();
  bool wants_usage_;
  bool wants_progress_;
};

}  // namespace hearth::server
