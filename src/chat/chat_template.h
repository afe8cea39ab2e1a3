#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/marked_text.h"
#include "base/token.h"
#include "chat/capabilities.h"
#include "chat/conversation.h"
#include "chat/reply_parser.h"

namespace hearth {

struct ModelFiles;
class Tokenizer;

// The Jinja text of a model's templates.
struct TemplateSource {
  std::string text;
  std::string tool_use = {};  // replaces `text` in conversations with tools; usually empty
};

// From a GGUF's keys or a checkpoint's files. Empty for a model without a template, such as a base model.
std::optional<TemplateSource> find_template(const ModelFiles& files);

struct ChatPrompt {
  MarkedText text;
  std::vector<Token> tokens;  // with exactly one BOS if the model wants one; empty without a tokenizer
  ReplyContext reply;         // for the ReplyParser
};

// A compiled template with all that was learned from it. Threads may share one.
class ChatTemplate {
 public:
  // The tokenizer must outlive the template. Without one, BOS and EOS are spelled <s> and </s>.
  explicit ChatTemplate(const TemplateSource& source, const Tokenizer* tokenizer = nullptr);
  ChatTemplate(ChatTemplate&&) noexcept;
  ChatTemplate& operator=(ChatTemplate&&) noexcept;
  ~ChatTemplate();

  // Adapts the conversation to what the template supports, renders it and tokenizes it.
  // Tokenizing may stop once it is past `most_tokens`.
  ChatPrompt prompt(const Conversation& conversation, size_t most_tokens = SIZE_MAX) const;

  // The token with which the template ends an assistant's turn. Some files do not list it as an end token.
  std::optional<Token> end_of_turn() const;
  // The same for a turn of tool calls, where the template has another token for that.
  std::optional<Token> end_of_calls() const;

  // Of the template that serves conversations with tools, or of the one for those without.
  const Capabilities& capabilities(bool with_tools) const;
  const ReplyFormat& reply_format(bool with_tools) const;

  // For the reply to a prompt that was rendered some other way.
  ReplyContext reply_context(const MarkedText& prompt, const std::vector<Tool>& tools) const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace hearth
