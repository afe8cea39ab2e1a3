#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include <string_view>
#include <vector>

#include "tokenizer/seams.h"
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
  bool prefers_whole_words;
  bool grows_with_word;        // a longer word gives more tokens, where WordPiece gives up with one
  std::optional<Seams> seams;  // where cutting at them leaves the result as it is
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
    uint32_t at = 0;     // in `repeated_`
  };

  void encode_valid(std::string_view text);
  void encode_unsplit(std::string_view text);
  void queue_word(std::string_view word);
  void encode_queue();
  void encode_rare_word(const Key& key, Token whole);
  void encode_part(const Key& key, Token whole);
  void encode_long_word(std::string_view word);

  const WordTables& tables_;
  const std::vector<Split>& splits_;
  size_t most_tokens_;
  std::vector<Token>& tokens_;
  const char* text_end_ = nullptr;
  std::vector<Split::Cursor> cursors_;  // one for each split
  std::array<Key, 16> queue_;           // words whose slots are on their way from memory
  size_t queued_ = 0;
  std::vector<Repeat> repeats_;
  // For each repeat: its size, its count of tokens, the tokens and its bytes.
  std::vector<Token> repeated_ = {0, 0};
  Scratch scratch_;
};

}  // namespace hearth::tokenizer
