#include "jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "jinja/text.h"

namespace hearth::jinja {
namespace {

using Type = Lexeme::Type;
constexpr size_t kNowhere = std::string_view::npos;

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
bool is_name_byte(char byte) {
  return is_digit(byte) || byte == '_' || (byte & 0x80) != 0 ||
         ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

std::string_view stripped(std::string_view text, Side side) {
  return strip(Value::trusted(text), side).text();
}

class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source) {}

  std::vector<Lexeme> scan_all() {
    while (at_ < source_.size()) {
      size_t tag = source_.find('{', at_);
      while (tag != kNowhere && std::string_view("{%#").find(byte_at(tag + 1)) == kNowhere) {
        tag = source_.find('{', tag + 1);
      }
      if (tag == kNowhere) {
        lexemes_.push_back({Type::Text, std::string(source_.substr(at_)), at_});
        break;
      }
      const char kind = source_[tag + 1];
      text_until(tag);
      if (kind == '#') {
        skip_comment(tag);
      } else if (kind == '%' && take_bare_tag("raw", false)) {
        scan_raw(tag);
      } else {
        scan_tag(tag);
      }
    }
    lexemes_.push_back({Type::End, "the end of the template", source_.size()});
    return std::move(lexemes_);
  }

 private:
  [[noreturn]] void fail_at(size_t offset, std::string_view problem) const {
    fail("{}: {}", describe_position(source_, offset), problem);
  }
  char byte_at(size_t offset) const { return offset < source_.size() ? source_[offset] : '\0'; }
  std::string_view rest() const { return source_.substr(at_); }
  void skip_spaces() { at_ = source_.size() - stripped(rest(), Side::Left).size(); }

  // Emits the text before the tag at `tag`, and steps inside the tag.
  void text_until(size_t tag) {
    std::string_view text = source_.substr(at_, tag - at_);
    const char sign = byte_at(tag + 2);
    if (sign == '-') {
      text = stripped(text, Side::Right);
    } else if (sign != '+' && source_[tag + 1] != '{') {
      const size_t line = text.rfind('\n') + 1;
      const bool starts_line = line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && stripped(text.substr(line), Side::Left).empty()) text = text.substr(0, line);
    }
    if (!text.empty()) lexemes_.push_back({Type::Text, std::string(text), at_});
    at_ = tag + (sign == '-' || sign == '+' ? 3 : 2);
  }

  // Steps over the end of a tag, if it is here, and over the whitespace that it removes.
  bool take_close(std::string_view close, bool trims_newline) {
    const char sign = byte_at(at_);
    const size_t signs = sign == '-' || (sign == '+' && close != "}}") ? 1 : 0;
    if (!source_.substr(at_ + signs).starts_with(close)) return false;
    at_ += signs + close.size();
    if (sign == '-') skip_spaces();
    if (signs == 0 && trims_newline && byte_at(at_) == '\n') ++at_;
    return true;
  }

  bool take_bare_tag(std::string_view name, bool trims_newline) {
    const size_t start = at_;
    skip_spaces();
    if (rest().starts_with(name)) {
      at_ += name.size();
      skip_spaces();
      if (take_close("%}", trims_newline)) return true;
    }
    at_ = start;
    return false;
  }

  void skip_comment(size_t tag) {
    const size_t close = source_.find("#}", at_);
    if (close == kNowhere) fail_at(tag, "this comment is never closed");
    at_ = close > at_ && (source_[close - 1] == '-' || source_[close - 1] == '+') ? close - 1 : close;
    take_close("#}", true);
  }

  void scan_raw(size_t open) {
    const size_t start = at_;
    for (size_t tag = source_.find("{%", at_); tag != kNowhere; tag = source_.find("{%", tag + 2)) {
      at_ = tag + (byte_at(tag + 2) == '-' || byte_at(tag + 2) == '+' ? 3 : 2);
      if (!take_bare_tag("endraw", true)) continue;
      const size_t after = std::exchange(at_, start);
      text_until(tag);
      at_ = after;
      return;
    }
    fail_at(open, "this raw block is never closed");
  }

  void scan_tag(size_t tag) {
    const bool output = source_[tag + 1] == '{';
    lexemes_.push_back(
        {output ? Type::OpenOutput : Type::OpenStatement, std::string(source_.substr(tag, 2)), tag});
    const std::string_view close = output ? "}}" : "%}";
    int braces = 0;
    for (;;) {
      skip_spaces();
      const size_t start = at_;
      if (at_ == source_.size()) fail_at(tag, "this tag is never closed");
      if (braces <= 0 && take_close(close, !output))
        return lexemes_.push_back({Type::Close, std::string(close), start});
      const char first = source_[at_];
      braces += static_cast<int>(first == '{') - static_cast<int>(first == '}');
      if (first == '"' || first == '\'') {
        scan_string();
      } else if (is_digit(first)) {
        scan_number();
      } else if (is_name_byte(first)) {
        while (is_name_byte(byte_at(at_))) ++at_;
        lexemes_.push_back({Type::Name, std::string(source_.substr(start, at_ - start)), start});
      } else {
        const std::string_view two = rest().substr(0, 2);
        at_ += two == "//" || two == "**" || two == "==" || two == "!=" || two == "<=" || two == ">=" ? 2 : 1;
        lexemes_.push_back({Type::Sign, std::string(source_.substr(start, at_ - start)), start});
      }
    }
  }

  void scan_number() {
    const size_t start = at_;
    const auto skip_digits = [&](size_t prefix) {
      if (!is_digit(byte_at(at_ + prefix))) return false;
      for (at_ += prefix; is_digit(byte_at(at_)) || byte_at(at_) == '_';) ++at_;
      return true;
    };
    skip_digits(0);
    bool real = false;
    if (source_[start - 1] != '.') {  // in `pair.0.1` the numbers are indices
      real = byte_at(at_) == '.' && skip_digits(1);
      if ((byte_at(at_) | 0x20) == 'e')
        real |= skip_digits(byte_at(at_ + 1) == '-' || byte_at(at_ + 1) == '+' ? 2 : 1);
    }
    std::string digits(source_.substr(start, at_ - start));
    std::erase(digits, '_');
    lexemes_.push_back({real ? Type::Float : Type::Integer, std::move(digits), start});
  }

  std::string scan_code(size_t least, size_t most, int base) {
    const std::string_view digits = rest().substr(0, most);
    uint32_t code = 0;
    const auto size =
        static_cast<size_t>(std::from_chars(digits.begin(), digits.end(), code, base).ptr - digits.begin());
    if (size < least || code > 0x10FFFF) fail_at(at_, "this escape has no valid character code");
    at_ += size;
    return encode_character(static_cast<int32_t>(code));
  }

  std::string scan_escape() {
    const char letter = byte_at(at_);
    if (letter >= '0' && letter <= '7') return scan_code(1, 3, 8);
    constexpr std::string_view kLetters = "ntrabfv\\'\"";
    const size_t simple = kLetters.find(letter);
    const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (simple == kNowhere && digits == 0 && letter != '\n') return "\\";
    ++at_;
    if (digits > 0) return scan_code(digits, digits, 16);
    return letter == '\n' ? "" : std::string(1, "\n\t\r\a\b\f\v\\'\""[simple]);
  }

  void scan_string() {
    const size_t start = at_++;
    std::string text;
    for (;;) {
      if (at_ == source_.size()) fail_at(start, "this string is never closed");
      const char byte = source_[at_++];
      if (byte == source_[start]) break;
      if (byte == '\\') {
        text += scan_escape();
      } else {
        text += byte;
      }
    }
    lexemes_.push_back({Type::String, std::move(text), start});
  }

  std::string_view source_;
  size_t at_ = 0;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::string normalize_source(std::string_view source) {
  std::string text;
  for (size_t at = 0; at < source.size(); ++at) {
    if (source.substr(at, 2) == "\r\n") continue;
    text += source[at] == '\r' ? '\n' : source[at];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::vector<Lexeme> scan(std::string_view source) { return Scanner(source).scan_all(); }

std::string describe_position(std::string_view source, size_t offset) {
  const std::string_view before = source.substr(0, offset);
  return fmt::format("template line {}, column {}", std::count(before.begin(), before.end(), '\n') + 1,
                     count_characters(before.substr(before.rfind('\n') + 1)) + 1);
}

}  // namespace hearth::jinja
