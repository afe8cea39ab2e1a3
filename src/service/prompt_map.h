#pragma once

#include <string>
#include <vector>

#include "chat/chat_template.h"
#include "tokenizer/tokenizer.h"

namespace hearth {

// Where a conversation's messages lie among its prompt's tokens. They are found by their text, so it works
// with any template. It only guides the cache and the log: a message that is not found is left out.
class PromptMap {
 public:
  // Of a raw prompt.
  explicit PromptMap(size_t tokens);
  PromptMap(const Conversation& conversation, const ChatPrompt& prompt, const Tokenizer& tokenizer);

  // After the system prompt, after the last user message, and before the generation prompt.
  const std::vector<size_t>& turning_points() const { return turning_points_; }

  // Such as "message 3 (user)", counting from 1. It holds none of the text.
  std::string describe(size_t position) const;

 private:
  struct Place {
    size_t message;
    Role role;
    size_t begin;  // of its text
    size_t end;
  };

  static std::vector<Place> find_messages(const Conversation& conversation, const MarkedText& text);

  std::vector<Place> places_;
  std::vector<size_t> turning_points_;
};

}  // namespace hearth
