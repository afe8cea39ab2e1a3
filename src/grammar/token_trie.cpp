#include "grammar/token_trie.h"

#include <algorithm>

#include "grammar/automaton.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/unicode.h"

namespace hearth::grammar {
namespace {

// Each length up to this has a mask. Longer tokens are rare enough to be tried one by one.
constexpr size_t kLongestPlain = 32;

// In characters, or 0 if the piece is not plain text.
size_t plain_length(std::string_view piece) {
  size_t length = 0;
  for (size_t at = 0; at < piece.size(); ++length) {
    const tokenizer::Character character = tokenizer::character_at(piece, at);
    const auto code = character.code;
    const auto holds = [&](Range range) { return code >= range.first && code <= range.last; };
    if (!character.valid() || std::ranges::none_of(kPlainCharacters, holds)) return 0;
    at += character.size;
  }
  return length <= kLongestPlain ? length : 0;
}

std::vector<std::string> text_pieces(const Tokenizer& tokenizer, size_t size) {
  std::vector<std::string> pieces(size);
  for (Token token = 0; static_cast<size_t>(token) < std::min(size, tokenizer.size()); ++token) {
    if (!tokenizer.is_control(token) && !tokenizer.is_end_of_generation(token))
      pieces[token] = tokenizer.piece(token);
  }
  return pieces;
}

}  // namespace

TokenTrie::TokenTrie(const Tokenizer& tokenizer, size_t size) : TokenTrie(text_pieces(tokenizer, size)) {}

TokenTrie::TokenTrie(std::vector<std::string> pieces)
    : pieces_(std::move(pieces)), plain_(kLongestPlain + 1, TokenMask((pieces_.size() + 63) / 64)) {
  std::vector<Token> tokens;
  for (Token token = 0; static_cast<size_t>(token) < size(); ++token) {
    if (!pieces_[token].empty()) tokens.push_back(token);
    longest_piece_ = std::max<uint32_t>(longest_piece_, pieces_[token].size());
  }
  std::ranges::sort(tokens, {}, [&](Token token) { return piece(token); });
  all_ = build(tokens);
  std::erase_if(tokens, [&](Token token) {
    const size_t length = plain_length(piece(token));
    if (length > 0) allow(plain_[length], token);
    return length > 0;
  });
  others_ = build(tokens);
  for (size_t length = 1; length < plain_.size(); ++length) {
    std::ranges::transform(plain_[length], plain_[length - 1], plain_[length].begin(), std::bit_or());
  }
}

std::vector<Token> TokenTrie::starting_with(std::string_view prefix) const {
  std::vector<Token> tokens;
  for (size_t at = 0; at < all_.size();) {
    const Branch& branch = all_[at];
    const bool fits =
        branch.depth >= prefix.size() || branch.byte == static_cast<uint8_t>(prefix[branch.depth]);
    if (fits && branch.token >= 0 && branch.depth + size_t{1} >= prefix.size())
      tokens.push_back(branch.token);
    at = fits ? at + 1 : branch.end;
  }
  return tokens;
}

std::vector<TokenTrie::Branch> TokenTrie::build(std::span<const Token> sorted) const {
  std::vector<Branch> branches;
  std::vector<uint32_t> path;
  const auto climb_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) branches[path.back()].end = branches.size();
  };
  std::string_view previous;
  for (const Token token : sorted) {
    const std::string_view text = piece(token);
    // Of two tokens with the same piece, each gets a last branch of its own.
    climb_to(std::min<size_t>(std::ranges::mismatch(text, previous).in1 - text.begin(), text.size() - 1));
    for (size_t depth = path.size(); depth < text.size(); ++depth) {
      path.push_back(branches.size());
      branches.push_back({0, -1, static_cast<uint16_t>(depth), static_cast<uint8_t>(text[depth])});
    }
    branches.back().token = token;
    previous = text;
  }
  climb_to(0);
  return branches;
}

}  // namespace hearth::grammar
