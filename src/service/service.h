#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/chat_template.h"
#include "chat/conversation.h"
#include "chat/reply_parser.h"
#include "engine/engine.h"
#include "engine/generation.h"
#include "formats/model_files.h"
#include "sampling/options.h"
#include "service/request.h"
#include "tokenizer/tokenizer.h"

namespace hearth {

struct ReplyOptions {
  SamplingOptions sampling;
  size_t max_tokens = std::numeric_limits<size_t>::max();
  std::vector<std::string> stop_strings;
  bool ignore_eos = false;
  const std::atomic<bool>* cancelled = nullptr;  // read before each step, those of the prompt too
};

struct Reply {
  Message message = {.role = Role::Assistant};
  Finish finish = Finish::EndOfTurn;
  Timings timings = {};
};

using ReplyListener = std::function<void(const ReplyDelta&)>;

// A loaded model as its callers see it. It serves one request at a time, and reads only the part of a prompt
// that differs from the previous request. A request that fails leaves it ready for the next.
class Service {
 public:
  // `chat_template` replaces the model's own.
  Service(ModelFiles files, const EngineOptions& options, std::optional<TemplateSource> chat_template = {});
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  size_t context() const { return engine_.context(); }
  size_t vocabulary() const { return engine_.vocabulary(); }
  bool has_template() const { return template_source_.has_value(); }

  // Compiled at first use, so that a model with a faulty template can still complete text.
  const ChatTemplate& chat_template();

  Reply chat(const Conversation& conversation, const ReplyOptions& options, const ReplyListener& listener);
  // Continues `text`, in which control tokens count as such.
  Reply complete(std::string_view text, const ReplyOptions& options, const ReplyListener& listener);

 private:
  Reply generate(std::span<const Token> prompt, const ReplyContext& reply_context,
                 const ReplyOptions& options, const ReplyListener& listener);
  void keep_common_prefix(std::span<const Token> prompt);
  bool read(std::span<const Token> tokens, const ReplyOptions& options);
  std::vector<Token> end_tokens(bool in_chat) const;

  ModelFiles files_;
  Tokenizer tokenizer_;
  std::optional<TemplateSource> template_source_;
  std::optional<ChatTemplate> template_;
  Engine engine_;
  Sequence sequence_;
};

}  // namespace hearth
