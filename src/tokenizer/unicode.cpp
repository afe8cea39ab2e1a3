#include "tokenizer/unicode.h"

#include <utf8proc.h>

#include <array>

#include "formats/unaligned.h"

namespace hearth::tokenizer {

Character rare_character_at(std::string_view text, size_t at) {
  const uint32_t lead = byte_at(text, at);
  if (lead < 0xC2 || lead > 0xF4) return {};
  const uint32_t size = 2U + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
  uint32_t lowest = 0x80;
  uint32_t highest = 0xBF;
  if (lead == 0xE0) lowest = 0xA0;
  if (lead == 0xF0) lowest = 0x90;
  if (lead == 0xED) highest = 0x9F;
  if (lead == 0xF4) highest = 0x8F;

  char32_t code = lead & (0x7FU >> size);
  for (uint32_t i = 1; i < size; ++i, lowest = 0x80, highest = 0xBF) {
    if (at + i == text.size()) return {Character::kCutOff, i};
    const uint32_t byte = byte_at(text, at + i);
    if (byte < lowest || byte > highest) return {Character::kInvalid, i};
    code = code << 6 | (byte & 0x3F);
  }
  return {code, size};
}

Character last_character(std::string_view text) {
  size_t at = text.size() - 1;
  while (at > 0 && text.size() - at < 4 && is_continuation(text[at])) --at;
  const Character last = character_at(text, at);
  return at + last.size == text.size() ? last : Character{};
}

void append_character(std::string& text, char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  for (int i = 0; i < size; ++i) text.push_back(static_cast<char>(bytes[i]));
}

size_t skip_ascii(std::string_view text, size_t at) {
  while (at + 8 <= text.size() && (load<uint64_t>(&text[at]) & 0x8080808080808080) == 0) at += 8;
  while (at < text.size() && byte_at(text, at) < 0x80) ++at;
  return at;
}

size_t valid_prefix(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    const Character character = character_at(text, at);
    if (!character.valid()) break;
    at = character.size == 1 ? skip_ascii(text, at) : at + character.size;
  }
  return at;
}

Classes class_of(char32_t code) {
  if (code == '\r' || code == '\n') return kNewline;
  if ((code >= '\t' && code <= '\f') || code == 0x85) return kBlank;
  switch (utf8proc_category(static_cast<utf8proc_int32_t>(code))) {
    case UTF8PROC_CATEGORY_LU:
    case UTF8PROC_CATEGORY_LT:
      return kUpper;
    case UTF8PROC_CATEGORY_LL:
      return kLower;
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_LO:
      return kCaseless;
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_MC:
    case UTF8PROC_CATEGORY_ME:
      return kMark;
    case UTF8PROC_CATEGORY_ND:
    case UTF8PROC_CATEGORY_NL:
    case UTF8PROC_CATEGORY_NO:
      return kNumber;
    case UTF8PROC_CATEGORY_ZS:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP:
      return kBlank;
    default:
      return kOther;
  }
}

std::string_view trim_start(std::string_view text) {
  while (!text.empty()) {
    const Character first = character_at(text, 0);
    if ((class_of(first.code) & kSpace) == 0) break;
    text.remove_prefix(first.size);
  }
  return text;
}

std::string_view trim_end(std::string_view text) {
  while (!text.empty()) {
    const Character last = last_character(text);
    if ((class_of(last.code) & kSpace) == 0) break;
    text.remove_suffix(last.size);
  }
  return text;
}

}  // namespace hearth::tokenizer
