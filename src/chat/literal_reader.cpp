#include "chat/literal_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.h"
#include "chat/tags.h"

namespace hearth {
namespace {

constexpr size_t kMostWordBytes = 512;

bool is_json_number(std::string_view word) {
  const auto take = [&](std::string_view bytes) {
    const bool found = !word.empty() && contains(bytes, word.substr(0, 1));
    if (found) word.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&] {
    const size_t size = word.size();
    while (!word.empty() && is_digit(word[0])) word.remove_prefix(1);
    return word.size() < size;
  };
  take("-");
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (!take("eE")) return word.empty();
  take("+-");
  return take_digits() && word.empty();
}

// Empty if the word is no value.
std::string_view word_as_json(std::string_view word) {
  if (word == "true" || word == "True") return "true";
  if (word == "false" || word == "False") return "false";
  if (word == "null" || word == "None") return "null";
  return is_json_number(word) ? word : "";
}

}  // namespace

void append_escaped(std::string& json, std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\n\r\t";
  for (const char byte : text) {
    if (const size_t which = kSpecial.find(byte); which != kNowhere) {
      json += {'\\', "\"\\nrt"[which]};
    } else if (static_cast<uint8_t>(byte) < ' ') {
      json += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      json += byte;
    }
  }
}

std::string json_quoted(std::string_view text) {
  std::string json = "\"";
  append_escaped(json, text);
  return json += '"';
}

Progress LiteralReader::read(std::string& json) {
  while (expect_ != Expect::Nothing) {
    if (input_.at == input_.text().size()) return input_.starved();
    const Progress step = expect_ == Expect::StringByte ? read_string_part(json) : read_structure(json);
    if (step != Progress::Done) return step;
  }
  return Progress::Done;
}

std::optional<std::string> LiteralReader::convert(std::string_view text) {
  ReplyInput input;
  input.add(trimmed(text), false);
  input.end();
  const LiteralSyntax syntax;
  std::string json;
  if (LiteralReader(input, syntax).read(json) != Progress::Done || input.at < input.text().size()) return {};
  return json;
}

void LiteralReader::begin(std::string& json, std::string_view start) {
  json += separator_;
  json += start;
  separator_.clear();
}

Progress LiteralReader::read_structure(std::string& json) {
  const char byte = input_.text()[input_.at];
  const char closer = closers_.empty() ? '\0' : closers_.back();
  const bool in_object = closer == '}' || (syntax_.keywords && closers_ == ")");
  if (is_blank(byte)) {
    if (!closers_.empty()) separator_ += byte;
  } else if (!closers_.empty() && byte == closer &&
             (expect_ == Expect::Comma || expect_ == (in_object ? Expect::Key : Expect::Value))) {
    std::erase(separator_, ',');
    begin(json, in_object ? "}" : "]");
    closers_.pop_back();
    end_value();
  } else if (expect_ == Expect::Comma) {
    if (byte != ',') return Progress::Failed;
    separator_ += byte;
    expect_ = in_object ? Expect::Key : Expect::Value;
  } else if (expect_ == Expect::Colon) {
    if (byte != ':' && byte != '=') return Progress::Failed;
    begin(json, ":");
    expect_ = Expect::Value;
  } else {
    return read_start(json);
  }
  ++input_.at;
  return Progress::Done;
}

Progress LiteralReader::read_start(std::string& json) {
  const char byte = input_.text()[input_.at];
  // Python prints nested values itself, with escapes.
  const bool may_be_raw = !syntax_.raw_quote.empty() && (!syntax_.keywords || closers_.size() == 1);
  const Match raw = may_be_raw ? input_.match(syntax_.raw_quote, input_.at) : Match::No;
  if (raw == Match::Maybe) return Progress::NeedsMore;
  in_key_ = expect_ == Expect::Key;
  if (raw == Match::Yes || byte == '"' || byte == '\'') {
    quote_ = raw == Match::Yes ? '\0' : input_.text()[input_.at++];
    begin(json, "\"");
    expect_ = Expect::StringByte;
    return Progress::Done;
  }
  const size_t bracket = std::string_view("{[(").find(byte);
  if (in_key_ || bracket == kNowhere) return read_word(json);
  if (closers_.size() + 1 >= limits::kJsonDepth) return Progress::Failed;
  const bool object = byte == '{' || (byte == '(' && syntax_.keywords && closers_.empty());
  begin(json, object ? "{" : "[");
  closers_ += "}])"[bracket];
  expect_ = object ? Expect::Key : Expect::Value;
  ++input_.at;
  return Progress::Done;
}

Progress LiteralReader::read_word(std::string& json) {
  const std::string_view next = std::string_view(input_.text()).substr(input_.at, kMostWordBytes);
  const size_t end = next.find_first_of(in_key_ ? ":=,{}[]()<\"\n" : ",}]) \t\r\n<");
  if (end == kNowhere && next.size() == kMostWordBytes) return Progress::Failed;
  if (end == kNowhere && !input_.ended()) return Progress::NeedsMore;
  const std::string_view word = trimmed(next.substr(0, end));
  if (word.empty() || (!in_key_ && word_as_json(word).empty())) return Progress::Failed;
  input_.at += word.size();
  if (in_key_) {
    begin(json, json_quoted(word));
    expect_ = Expect::Colon;
  } else {
    begin(json, word_as_json(word));
    end_value();
  }
  return Progress::Done;
}

// Whether the next keyword or the end of the call is at `from`.
Match LiteralReader::ends_keyword(size_t from) const {
  const std::string& text = input_.text();
  if (!input_.skip_blanks(from)) return input_.exhausted();
  if (text[from] == ')') return syntax_.ends_call(from + 1);
  if (text[from++] != ',') return Match::No;
  input_.skip_blanks(from);
  const size_t begin = from;
  while (from < text.size() && from - begin < kMostWordBytes &&
         (is_word_byte(text[from]) || text[from] == '-'))
    ++from;
  return from > begin || from == text.size() ? input_.match_exactly("=", from) : Match::No;
}

Match LiteralReader::match_string_end(size_t& from) const {
  if (quote_ != '\0') return input_.match_exactly({&quote_, 1}, from);
  const Match quote = input_.match(syntax_.raw_quote, from);
  return quote == Match::Yes && syntax_.keywords ? ends_keyword(from) : quote;
}

Progress LiteralReader::read_string_part(std::string& json) {
  size_t after = input_.at;
  const Match end = match_string_end(after);
  if (end == Match::Maybe) return Progress::NeedsMore;
  if (end == Match::Yes) {
    input_.at = after;
    json += '"';
    end_value();
    if (in_key_) expect_ = Expect::Colon;
    return Progress::Done;
  }
  if (quote_ != '\0' && input_.text()[input_.at] == '\\') return read_escape(json);
  append_escaped(json, {&input_.text()[input_.at++], 1});
  return Progress::Done;
}

// An escape that means nothing keeps its backslash, as in Python.
Progress LiteralReader::read_escape(std::string& json) {
  const std::string_view next = std::string_view(input_.text()).substr(input_.at + 1, 5);
  if (next.empty()) return input_.starved();
  const size_t digits = next[0] == 'u' ? 4 : next[0] == 'x' ? 2 : 0;
  const std::string_view code = next.substr(1, digits);
  const bool is_hex = code.find_first_not_of("0123456789abcdefABCDEF") == kNowhere;
  if (is_hex && code.size() < digits) return input_.starved();
  size_t length = 2;
  if (digits > 0 && is_hex) {
    json += fmt::format("\\u{:0>4}", code);
    length += digits;
  } else if (contains("\"\\/bfnrt", next.substr(0, 1))) {
    json += {'\\', next[0]};
  } else if (next[0] == '\'') {
    json += '\'';
  } else {
    json += "\\\\";
    length = 1;
  }
  input_.at += length;
  return Progress::Done;
}

}  // namespace hearth
