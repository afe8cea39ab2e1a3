#pragma once

#include <string>
#include <string_view>
#include <vector>

// Small pieces of text handling for markers. A tag is <...> on one line, or [CAPITALS].
namespace hearth {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kBlanks = " \t\r\n";

inline bool is_blank(char byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }
inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool is_alphanumeric(char byte) {
  return is_digit(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}
inline bool is_word_byte(char byte) { return is_alphanumeric(byte) || byte == '_' || (byte & 0x80) != 0; }
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != kNowhere; }

std::string_view leading_blanks(std::string_view text);
std::string_view trailing_blanks(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string without_blanks(std::string_view text);
std::string lower_case(std::string_view text);  // ASCII only

// Whether a tag or a member is called after thinking or reasoning.
bool names_reasoning(std::string_view name);

// Views into `text`, in order.
std::vector<std::string_view> tags_in(std::string_view text);

// The length of the longest common start of two texts that splits no tag.
size_t common_start(std::string_view left, std::string_view right);

}  // namespace hearth
