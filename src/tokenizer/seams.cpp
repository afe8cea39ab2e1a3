#include "tokenizer/seams.h"

namespace hearth::tokenizer {
namespace {

bool starts_three_bytes(char byte) { return (static_cast<uint8_t>(byte) & 0xF0) == 0xE0; }

// What stands on each side of `at`: a whole character, or one byte, as a token may hold only part of one.
uint64_t context(std::string_view text, size_t at, bool whole_left, bool whole_right) {
  const auto three = [&](size_t from) { return load<uint16_t>(&text[from]) << 8 | byte_at(text, from + 2); };
  const uint64_t left = whole_left ? three(at - 3) : byte_at(text, at - 1);
  const uint64_t right = whole_right ? three(at) : byte_at(text, at);
  return spread(left << 24 | right);
}

}  // namespace

Seams::Seams(const Vocabulary& vocabulary) : inner_characters_(vocabulary.size(), 8) {
  for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token) {
    if (vocabulary.kind(token) == TokenKind::Control) continue;
    const std::string_view piece = vocabulary.piece(token);
    for (size_t at = 1; at < piece.size(); ++at) {
      inner_bytes_[load<uint16_t>(&piece[at - 1])] = true;
      if (starts_three_bytes(piece[at]) && is_continuation(piece[at - 1])) {
        inner_characters_.add(context(piece, at, at >= 3, at + 3 <= piece.size()));
      }
    }
  }
}

size_t Seams::next_between_characters(std::string_view text, size_t at) const {
  while (at + 6 <= text.size()) {
    const Character left = character_at(text, at);
    at += left.size;
    if (left.size != 3 || !starts_three_bytes(text[at - 3]) || !starts_three_bytes(text[at])) continue;
    const auto inner = [&](bool whole_left, bool whole_right) {
      return inner_characters_.may_hold(context(text, at, whole_left, whole_right));
    };
    if (!inner(true, true) && !inner(true, false) && !inner(false, true) && !inner(false, false)) return at;
  }
  return text.size();
}

}  // namespace hearth::tokenizer
