#pragma once

#include <string>

#include "tokenizer/tokenizer.h"

namespace hearth {

// Turns a stream of tokens into valid UTF-8. The start of a character waits for its end, and bytes that
// cannot be part of one become U+FFFD. Control tokens are spelled out; leave out those that must not show.
class Detokenizer {
 public:
  explicit Detokenizer(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  // The text that `token` completes, which may be empty.
  std::string push(Token token);

  // U+FFFD if the stream ends inside a character. The object can then take another stream.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  std::string held_;
};

}  // namespace hearth
