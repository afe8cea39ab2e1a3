#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "chat/conversation.h"
#include "chat/reply_parser.h"
#include "engine/generation.h"
#include "sampling/options.h"

// What a caller asks of a Service, and what comes back.
namespace hearth {

// What the answer has to match. The reasoning is free.
struct Constraint {
  enum class Kind : uint8_t { None, JsonSchema, Gbnf };
  Kind kind = Kind::None;
  std::string text = {};
  bool is_requested = false;  // by a client, rather than a default of the server
};

struct Request {
  // A raw text is all trusted: control tokens in it count as such, and it gets a BOS if the model wants one.
  std::variant<Conversation, std::string, std::vector<Token>> prompt = {};
  SamplingOptions sampling = {};  // choice i draws with the seed plus i
  size_t max_tokens = std::numeric_limits<size_t>::max();
  std::vector<std::string> stop_strings = {};
  bool ignore_eos = false;
  std::optional<size_t> logprobs = {};  // set: score each token, with this many of the likeliest beside it
  bool prompt_logprobs = false;         // score the prompt too, which is then computed whole
  std::optional<size_t> reasoning_budget = {};  // tokens, after which the reasoning is closed for the model
  size_t choices = 1;                           // they share the prompt's pages
  std::string cache_scope = {};  // such as an API key; no cache entry or draft passes between scopes
  bool use_cache = true;         // false: compute the whole prompt
  Constraint constraint = {};
};

// Comes first and once, when the request has left the queue.
struct Started {
  size_t prompt_tokens = 0;  // the cached ones included
  size_t cached_tokens = 0;
};

// After each slice of the prompt.
struct PromptProgress {
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;
  size_t done_tokens = 0;  // the cached ones included
  double seconds = 0;
};

// Once, before any Output, if prompt_logprobs is set. Nothing predicts the first token: its score is empty.
struct PromptScores {
  std::vector<ScoredToken> tokens;
};

// What one step added to one choice. Either list may be empty: text waits for the end of a character, marker
// or possible stop string, and the token that ends the turn has no text.
struct Output {
  size_t choice = 0;
  std::vector<ReplyDelta> deltas = {};
  std::vector<ScoredToken> tokens = {};
};

// The last event of one choice.
struct Finished {
  size_t choice = 0;
  Finish reason = Finish::EndOfTurn;
  std::string stop_string = {};  // that ended it
  size_t prompt_tokens = 0;      // the cached ones included
  size_t reasoning_tokens = 0;   // among timings.reply_tokens
  Timings timings = {};
  bool last = true;  // of the request
};

// The last event of the request, in place of the Finished events that are still due.
struct Failed {
  std::string message;
};

using Event = std::variant<Started, PromptProgress, PromptScores, Output, Finished, Failed>;

// Called on the engine's thread, perhaps before submit() returns, and dropped after the last event. It must
// not block. It may cancel and submit, but not destroy the service.
using Listener = std::function<void(Event)>;

// Copies refer to the same request. Dropping one cancels nothing, and it may outlive the service.
struct Ticket {
  size_t prompt_tokens = 0;
  // On any thread, at any time. Unfinished choices end as Cancelled, and what was computed stays in the
  // cache.
  std::function<void()> cancel = [] {};
};

class PromptTooLong : public Error {
 public:
  PromptTooLong(size_t prompt_size, size_t context_size)
      : Error(
            fmt::format("the prompt has {} tokens, which with a reply exceeds the available context size of "
                        "{}; shorten it or raise -c",
                        prompt_size, context_size)),
        prompt_tokens(prompt_size),
        context(context_size) {}

  size_t prompt_tokens;
  size_t context;
};

class QueueFull : public Error {
 public:
  using Error::Error;
};

}  // namespace hearth
