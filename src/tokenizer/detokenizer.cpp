#include "tokenizer/detokenizer.h"

#include <utility>

#include "tokenizer/unicode.h"

namespace hearth {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";

}  // namespace

std::string Detokenizer::push(Token token) {
  held_ += tokenizer_.piece(token);
  std::string text;
  size_t at = 0;
  while (at < held_.size()) {
    const tokenizer::Character character = tokenizer::character_at(held_, at);
    if (character.code == tokenizer::Character::kCutOff) break;
    text += character.valid() ? std::string_view(held_).substr(at, character.size) : kReplacement;
    at += character.size;
  }
  held_.erase(0, at);
  return text;
}

std::string Detokenizer::finish() {
  return std::string(std::exchange(held_, {}).empty() ? "" : kReplacement);
}

}  // namespace hearth
