#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "jinja/heap.h"

// Python's string operations on UTF-8. Results keep the marks of the bytes that they came from, and a byte
// that is not UTF-8 counts as one character.
namespace hearth::jinja {

struct Character {
  int32_t code;  // U+FFFD for a byte that is not UTF-8
  size_t size;
};

Character character_at(std::string_view text, size_t at);
std::string encode_character(int32_t code);
size_t count_characters(std::string_view text);
// The byte at which character `index` starts, or the size of `text`.
size_t character_offset(std::string_view text, size_t index);
bool is_space(int32_t code);

// Takes linear time, whatever the two texts are.
size_t find_text(std::string_view text, std::string_view part, size_t from = 0);
size_t find_last_text(std::string_view text, std::string_view part);

enum class Side : uint8_t { Left, Right, Both };
// Removes whitespace if `characters` is absent.
Value strip(const Value& string, Side side, const Value& characters = {});

// At whitespace if `separator` is absent. `most` is the number of cuts, or negative for all.
Value split(Heap& heap, const Value& string, const Value& separator, int64_t most, Side from);
Value split_lines(Heap& heap, const Value& string, bool keep_ends);
Value replace(Heap& heap, const Value& string, const Value& old_text, const Value& new_text, int64_t most);

// Title starts a word after any character without case, as str.title does; Words follows Jinja's filter.
enum class Case : uint8_t { Lower, Upper, Capital, Title, Words };
Value change_case(Heap& heap, const Value& string, Case wanted);

// Leaves a string that is already markup as it is.
Value escape_html(Heap& heap, const Value& string);

}  // namespace hearth::jinja
