#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hearth::jinja {

struct Lexeme {
  enum class Type : uint8_t {
    Text,
    OpenOutput,
    OpenStatement,
    Close,
    Name,
    String,
    Integer,
    Float,
    Sign,
    End
  };

  Type type;
  std::string text;  // a string's escapes are resolved, and a number has no underscores
  size_t offset;     // in the source
};

// Gives the source LF line ends and drops the last one, as Jinja does.
std::string normalize_source(std::string_view source);

// Applies whitespace control, trim_blocks and lstrip_blocks. The last lexeme is End.
std::vector<Lexeme> scan(std::string_view source);

// "template line 3, column 7"
std::string describe_position(std::string_view source, size_t offset);

}  // namespace hearth::jinja
