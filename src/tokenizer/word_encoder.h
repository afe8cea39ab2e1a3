#pragma once

#include <atomic>
#include <bitset>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/word_model.h"

namespace hearth::tokenizer {

// The tables that turn plain text into tokens.
struct WordTables {
  WordTables(const Vocabulary& tokens, const Definition& definition);

  const Vocabulary& vocabulary;
  std::unique_ptr<WordModel> model;
  // Which tokens the model is known to give for their own bytes. Encoding fills this in; results never
  // depend on it.
  mutable std::vector<std::atomic<bool>> encodes_itself;
  // For a model without splits, whose words would be whole texts: the pairs of bytes that occur inside a
  // token. Between any other two, the text can be cut without changing the result. Otherwise null.
  std::unique_ptr<std::bitset<65536>> inner_pairs;
};

// Splits text into words and appends their tokens. One object serves one encoding.
class WordEncoder {
 public:
  WordEncoder(const WordTables& tables, const std::vector<Split>& splits, size_t text_size,
              size_t most_tokens, std::vector<Token>& tokens);

  bool over() const { return tokens_.size() > most_tokens_; }
  void encode(std::string_view text);

 private:
  // A word of several tokens that this encoding has met before.
  struct Repeat {
    uint32_t check = 0;  // bits of its hash
    uint16_t size = 0;
    uint16_t count = 0;
    uint32_t text_at = 0;    // in `repeat_text_`
    uint32_t tokens_at = 0;  // in `tokens_`
  };

  void encode_valid(std::string_view text);
  void encode_unsplit(std::string_view text);
  void encode_word(std::string_view word);
  void encode_rare_word(const Key& key, Token whole);
  void encode_long_word(std::string_view word);

  const WordTables& tables_;
  const std::vector<Split>& splits_;
  size_t most_tokens_;
  std::vector<Token>& tokens_;
  const char* text_end_ = nullptr;
  std::vector<Split::Cursor> cursors_;  // one for each split
  std::vector<Repeat> repeats_;
  std::string repeat_text_;
  Scratch scratch_;
};

}  // namespace hearth::tokenizer
