#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/marked_text.h"
#include "base/token.h"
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
  ChatPrompt prompt(const Conversation& conversation) const;

  // The token with which the template ends an assistant's turn. Some files do not list it as an end token.
  std::optional<Token> end_of_turn() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace hearth
