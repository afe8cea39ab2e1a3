#include "tokenizer/word_scanner.h"

#include <bit>
#include <vector>

#include "formats/unaligned.h"

namespace hearth::tokenizer {
namespace {

constexpr char32_t kBasicPlane = 0x10000;

const Classes* basic_plane_classes() {
  static const std::vector<Classes> classes = [] {
    std::vector<Classes> all(kBasicPlane);
    for (char32_t code = 0; code < kBasicPlane; ++code) all[code] = class_of(code);
    return all;
  }();
  return classes.data();
}

// Passes the ASCII letters from `at` on, eight at a time, so that a word's length costs no wrong branch.
// Near the end of the text it stops early.
size_t skip_ascii_letters(std::string_view text, size_t at, bool capitals_too) {
  constexpr uint64_t kEach = 0x0101010101010101;
  for (; at + 8 <= text.size(); at += 8) {
    const auto bytes = load<uint64_t>(&text[at]);
    const uint64_t small = (bytes & kEach * 0x7F) | (capitals_too ? kEach * 0x20 : 0);
    const uint64_t others =
        (bytes | ~(small + kEach * (0x80 - 'a')) | (small + kEach * (0x7F - 'z'))) & kEach * 0x80;
    if (others != 0) return at + std::countr_zero(others) / 8;
  }
  return at;
}

// The end of 's, 't, 're, 've, 'm, 'll or 'd at `at`, or else `at`.
size_t contraction_end(std::string_view text, size_t at, bool any_case) {
  if (at + 1 >= text.size() || text[at] != '\'') return at;
  const int fold = any_case ? 0x20 : 0;
  const int first = text[at + 1] | fold;
  const int second = at + 2 < text.size() ? text[at + 2] | fold : 0;
  if (first == 's' || first == 't' || first == 'm' || first == 'd') return at + 2;
  if (((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l')) return at + 3;
  return any_case && text.substr(at + 1).starts_with("\u017F") ? at + 3 : at;  // the long s folds to s
}

}  // namespace

std::optional<WordScanner> WordScanner::for_pattern(std::string_view expression) {
  if (expression == patterns::kGpt2) return WordScanner(Family::Gpt2, 0, kLetter);
  if (expression == patterns::kLlama3) return WordScanner(Family::Llama3, 3, kLetter);
  if (expression == patterns::kQwen2) return WordScanner(Family::Llama3, 1, kLetter);
  if (expression == patterns::kQwen35) return WordScanner(Family::Llama3, 1, kLetter | kMark);
  if (expression == patterns::kTekken) return WordScanner(Family::Tekken, 1, kLetter | kMark);
  if (expression == patterns::kGpt4o) return WordScanner(Family::Gpt4o, 3, kLetter | kMark);
  return std::nullopt;
}

WordScanner::WordScanner(Family family, size_t most_digits, Classes letters)
    : family_(family),
      most_digits_(most_digits),
      letters_(letters),
      symbols_(family == Family::Llama3 && letters != kLetter ? kOther : kOther | kMark),
      basic_plane_(basic_plane_classes()) {}

[[gnu::always_inline]] inline WordScanner::Seen WordScanner::look(std::string_view text, size_t at) const {
  if (at == text.size()) return {0, at};
  const Character character = character_at(text, at);
  const bool basic = character.code < kBasicPlane;
  return {basic ? basic_plane_[character.code] : class_of(character.code), at + character.size};
}

[[gnu::always_inline]] inline size_t WordScanner::skip(std::string_view text, size_t at,
                                                       Classes classes) const {
  if ((classes & kLower) != 0) at = skip_ascii_letters(text, at, (classes & kUpper) != 0);
  for (Seen seen = look(text, at); (seen.is & classes) != 0; seen = look(text, at)) at = seen.end;
  return at;
}

size_t WordScanner::letters_end(std::string_view text, size_t at) const {
  if (family_ == Family::Llama3) return skip(text, at, letters_);
  // Capitals, then small letters. What has no case counts as either, and ends the word if nothing else can.
  size_t after_caseless = 0;
  Seen seen = look(text, at);
  for (; (seen.is & (kUpper | kCaseless | kMark)) != 0; seen = look(text, at)) {
    at = seen.end;
    if (seen.is != kUpper) after_caseless = at;
  }
  if (seen.is == kLower) {
    at = skip(text, seen.end, kLower | kCaseless | kMark);
  } else if (after_caseless != 0) {
    at = after_caseless;
  }
  return family_ == Family::Gpt4o ? contraction_end(text, at, true) : at;
}

size_t WordScanner::spaces_end(std::string_view text, size_t at) const {
  const size_t begin = at;
  size_t last = at;
  size_t after_newline = 0;
  for (Seen seen = look(text, at); (seen.is & kSpace) != 0; seen = look(text, at)) {
    last = at;
    at = seen.end;
    if (seen.is == kNewline) after_newline = at;
  }
  if (after_newline != 0 && family_ != Family::Gpt2) return after_newline;
  return at == text.size() || last == begin ? at : last;  // the last space goes with the next word
}

size_t WordScanner::word_end(std::string_view text, size_t at) const {
  const bool cased = family_ == Family::Tekken || family_ == Family::Gpt4o;
  if (text[at] == '\'' && !cased) {
    const size_t end = contraction_end(text, at, family_ != Family::Gpt2);
    if (end != at) return end;
  }
  const bool spaced = text[at] == ' ';
  const size_t start = at + static_cast<size_t>(spaced);
  const Seen first = look(text, start);
  if (family_ == Family::Gpt2) {
    if ((first.is & kLetter) != 0) return skip(text, first.end, kLetter);
    if ((first.is & symbols_) != 0) return skip(text, first.end, symbols_);
    return first.is == kNumber ? skip(text, first.end, kNumber) : spaces_end(text, at);
  }

  if ((first.is & letters_) != 0) return letters_end(text, start);
  if (!spaced && first.is == kNumber) {
    size_t end = first.end;
    for (size_t digits = 1; digits < most_digits_ && look(text, end).is == kNumber; ++digits) {
      end = look(text, end).end;
    }
    return end;
  }
  if (!spaced && first.is != kNewline && (look(text, first.end).is & letters_) != 0) {
    return letters_end(text, first.end);
  }
  if ((first.is & symbols_) == 0) return spaces_end(text, at);
  size_t end = skip(text, first.end, symbols_);
  while (end < text.size() && (text[end] == '\n' || text[end] == '\r' || (cased && text[end] == '/'))) ++end;
  return end;
}

}  // namespace hearth::tokenizer
