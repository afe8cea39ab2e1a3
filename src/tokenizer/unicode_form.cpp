#include <utf8proc.h>

#include <algorithm>
#include <bitset>
#include <memory>

#include "tokenizer/normalizer.h"
#include "tokenizer/unicode.h"

namespace hearth::tokenizer {
namespace {

using Codes = std::vector<utf8proc_int32_t>;

int combining_class(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

// Nearly all text is in normal form already, so this only converts the stretches around characters that may
// change. It sorts marks itself, because utf8proc takes quadratic time over a long run of them.
class FormConverter {
 public:
  explicit FormConverter(UnicodeForm form) {
    const bool composes = form == UnicodeForm::Nfc || form == UnicodeForm::Nfkc;
    const bool folds = form == UnicodeForm::Nfkc || form == UnicodeForm::Nfkd;
    options_ = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (folds ? UTF8PROC_COMPAT : 0) |
                                              (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE));
    Codes codes;
    for (char32_t code = 0; code < settled_.size(); ++code) settled_[code] = is_settled(code, codes);
  }

  std::string_view convert(std::string_view text, std::string& buffer) const {
    Codes codes;
    size_t copied = 0;
    for (size_t at = 0; at < text.size();) {
      const Character character = character_at(text, at);
      if (!may_change(character, codes)) {
        at = character.code < 0x80 ? skip_ascii(text, at) : at + character.size;
        continue;
      }
      // The stretch starts with the character before, to which a mark may attach.
      const Character before = at > copied ? last_character(text.substr(0, at)) : Character{};
      const size_t begin = before.valid() ? at - before.size : at;
      while (at < text.size() && may_change(character_at(text, at), codes)) at += character_at(text, at).size;

      codes.clear();
      for (size_t next = begin; next < at; next += character_at(text, next).size) {
        decompose(character_at(text, next).code, codes);
      }
      recompose(codes);
      buffer.append(text, copied, begin - copied);
      for (const utf8proc_int32_t code : codes) append_character(buffer, code);
      copied = at;
    }
    return copied == 0 ? text : buffer.append(text, copied);
  }

 private:
  void decompose(char32_t code, Codes& codes) const {
    std::array<utf8proc_int32_t, 32> parts;  // the longest decomposition has 18
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(),
                                               parts.size(), options_, nullptr);
    for (int i = 0; i < count; ++i) codes.push_back(parts[i]);
  }

  void recompose(Codes& codes) const {
    for (auto marks = codes.begin(); marks != codes.end();) {
      const auto end = std::find_if(marks, codes.end(), [](auto code) { return combining_class(code) == 0; });
      if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, combining_class);
      marks = end == marks ? end + 1 : end;
    }
    codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options_));
  }

  // Whether a character stays as it is and never joins the one before it.
  bool is_settled(char32_t code, Codes& codes) const {
    const bool ends_syllable = (code >= 0x1161 && code <= 0x1175) || (code >= 0x11A8 && code <= 0x11C2);
    if (ends_syllable || class_of(code) == kMark) return false;
    codes.clear();
    decompose(code, codes);
    if (codes.size() > 1) recompose(codes);
    return codes.size() == 1 && static_cast<char32_t>(codes[0]) == code;
  }

  bool may_change(Character character, Codes& codes) const {
    if (character.code < settled_.size()) return !settled_[character.code];
    return character.valid() && !is_settled(character.code, codes);
  }

  utf8proc_option_t options_;
  std::bitset<0x10000> settled_;
};

}  // namespace

Rewrite rewrites::unicode_form(UnicodeForm form) {
  return [converter = std::make_shared<const FormConverter>(form)](
             std::string_view text, std::string& buffer) { return converter->convert(text, buffer); };
}

}  // namespace hearth::tokenizer
