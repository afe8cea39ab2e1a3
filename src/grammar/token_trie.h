#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace hearth {
class Tokenizer;
}

namespace hearth::grammar {

// A bit for each token.
using TokenMask = std::vector<uint64_t>;

inline void allow(TokenMask& mask, Token token) { mask[token / 64] |= uint64_t{1} << token % 64; }
inline bool is_allowed(const TokenMask& mask, Token token) {
  return (mask[token / 64] >> token % 64 & 1) != 0;
}

// A vocabulary, arranged so that a mask can rule out all the tokens with one prefix at once. It never
// changes.
class TokenTrie {
 public:
  // In depth-first order.
  struct Branch {
    uint32_t end;  // the index after its descendants
    Token token;   // that ends here, or -1
    uint16_t depth;
    uint8_t byte;
  };

  // A token whose piece is empty is never allowed as text.
  explicit TokenTrie(std::vector<std::string> pieces);
  // For a model with `size` logits. Control tokens are not text.
  TokenTrie(const Tokenizer& tokenizer, size_t size);

  size_t size() const { return pieces_.size(); }
  std::string_view piece(Token token) const { return pieces_[token]; }
  uint32_t longest_piece() const { return longest_piece_; }

  std::vector<Token> starting_with(std::string_view prefix) const;

  std::span<const Branch> all() const { return all_; }
  // Inside a string, the tokens of up to `room` plain characters are allowed as a class...
  const TokenMask& plain(uint32_t room) const { return plain_[std::min<size_t>(room, plain_.size() - 1)]; }
  // ...which leaves these few to be tried.
  std::span<const Branch> others() const { return others_; }

 private:
  std::vector<Branch> build(std::span<const Token> sorted) const;

  std::vector<std::string> pieces_;
  uint32_t longest_piece_ = 0;
  std::vector<Branch> all_;
  std::vector<Branch> others_;
  std::vector<TokenMask> plain_;
};

}  // namespace hearth::grammar
