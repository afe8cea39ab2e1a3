#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "chat/reply_input.h"

namespace hearth {

// Appends `text` as it stands inside a JSON string.
void append_escaped(std::string& json, std::string_view text);
std::string json_quoted(std::string_view text);

// What a reply format adds to the syntax of JSON and Python.
struct LiteralSyntax {
  Pattern raw_quote = {};  // no escapes apply between two of these
  bool keywords = false;   // the outermost value is an object written as (key=value)
  // Whether the call's closing marker is at this position, which tells a raw ' that ends the last string.
  std::function<Match(size_t)> ends_call = {};
};

// Reads one value, written as JSON or as a Python literal, and turns it into JSON as it arrives.
class LiteralReader {
 public:
  LiteralReader(ReplyInput& input, const LiteralSyntax& syntax) : input_(input), syntax_(syntax) {}

  // Appends to `json` what has become certain.
  Progress read(std::string& json);

  // The JSON for `text`, if all of it is one value.
  static std::optional<std::string> convert(std::string_view text);

 private:
  enum class Expect : uint8_t { Value, Key, Colon, Comma, StringByte, Nothing };

  // Each of these returns Done when it has made a step.
  Progress read_structure(std::string& json);
  Progress read_start(std::string& json);
  Progress read_word(std::string& json);
  Progress read_string_part(std::string& json);
  Progress read_escape(std::string& json);
  Match match_string_end(size_t& from) const;
  Match ends_keyword(size_t from) const;
  void begin(std::string& json, std::string_view start);
  void end_value() { expect_ = closers_.empty() ? Expect::Nothing : Expect::Comma; }

  ReplyInput& input_;
  const LiteralSyntax& syntax_;
  Expect expect_ = Expect::Value;
  std::string closers_;    // of the open brackets
  std::string separator_;  // held until the next item, since a comma may be a trailing one
  char quote_ = 0;         // of the open string; 0 for a raw one
  bool in_key_ = false;
};

}  // namespace hearth
