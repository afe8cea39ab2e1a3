#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace hearth::tokenizer {

constexpr std::string_view kSpaceMark = "\u2581";  // how SentencePiece spells a space

// One UTF-8 character, or the longest start of one (at least a byte) where the text is not valid.
struct Character {
  static constexpr char32_t kInvalid = 0x110000;
  static constexpr char32_t kCutOff = 0x110001;  // the text ends before the character does

  char32_t code = kInvalid;
  uint32_t size = 1;

  bool valid() const { return code < kInvalid; }
};

inline uint8_t byte_at(std::string_view text, size_t at) { return static_cast<uint8_t>(text[at]); }
inline bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

Character rare_character_at(std::string_view text, size_t at);

inline Character character_at(std::string_view text, size_t at) {
  const uint32_t lead = byte_at(text, at);
  if (lead < 0x80) return {lead, 1};
  if (at + 2 < text.size() && is_continuation(text[at + 1])) {
    const uint32_t second = byte_at(text, at + 1) & 0x3FU;
    if (lead >= 0xC2 && lead < 0xE0) return {(lead & 0x1F) << 6 | second, 2};
    if (lead > 0xE0 && lead < 0xED && is_continuation(text[at + 2])) {
      return {(lead & 0xF) << 12 | second << 6 | (byte_at(text, at + 2) & 0x3FU), 3};
    }
  }
  return rare_character_at(text, at);
}

Character last_character(std::string_view text);  // of a text that is not empty
void append_character(std::string& text, char32_t code);

// The first position from `at` whose byte is not ASCII, or the size of the text.
size_t skip_ascii(std::string_view text, size_t at);

// The length of the longest start of `text` that is valid UTF-8.
size_t valid_prefix(std::string_view text);

// What split patterns ask about a character. Each has exactly one of these bits.
using Classes = uint8_t;
constexpr Classes kUpper = 1;     // Lu, Lt
constexpr Classes kLower = 2;     // Ll
constexpr Classes kCaseless = 4;  // Lm, Lo
constexpr Classes kMark = 8;
constexpr Classes kNumber = 16;
constexpr Classes kNewline = 32;  // CR, LF
constexpr Classes kBlank = 64;    // all other white space
constexpr Classes kOther = 128;
constexpr Classes kLetter = kUpper | kLower | kCaseless;
constexpr Classes kSpace = kNewline | kBlank;

Classes class_of(char32_t code);

std::string_view trim_start(std::string_view text);
std::string_view trim_end(std::string_view text);

}  // namespace hearth::tokenizer
