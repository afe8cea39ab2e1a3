#include "tokenizer/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "tokenizer/unicode.h"

namespace hearth::tokenizer {
namespace {

utf8proc_category_t category(char32_t code) { return utf8proc_category(static_cast<utf8proc_int32_t>(code)); }

// A rewrite that calls `write(code, buffer)` for each character.
template <class Write>
Rewrite each_character(Write write) {
  return [write](std::string_view text, std::string& buffer) -> std::string_view {
    for (size_t at = 0; at < text.size();) {
      const Character character = character_at(text, at);
      if (character.valid()) {
        write(character.code, buffer);
      } else {
        buffer += text.substr(at, character.size);
      }
      at += character.size;
    }
    return buffer;
  };
}

// The blocks that BERT treats as Chinese, with the bounds that Hugging Face uses.
bool is_ideograph(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> kBlocks = {{{0x3400, 0x4DBF},
                                                                     {0x4E00, 0x9FFF},
                                                                     {0xF900, 0xFAFF},
                                                                     {0x20000, 0x2A6DF},
                                                                     {0x2A700, 0x2B81F},
                                                                     {0x2B920, 0x2CEAF},
                                                                     {0x2F800, 0x2FA1F}}};
  return std::ranges::any_of(kBlocks,
                             [&](auto block) { return code >= block.first && code <= block.second; });
}

bool is_invisible(char32_t code) {
  if (code == '\t' || code == '\n' || code == '\r') return false;
  const utf8proc_category_t kind = category(code);
  return code == 0xFFFD || kind == UTF8PROC_CATEGORY_CC || kind == UTF8PROC_CATEGORY_CF ||
         kind == UTF8PROC_CATEGORY_CO;
}

}  // namespace

std::string_view normalize(const Normalizer& normalizer, std::string_view text, NormalizerBuffers& buffers) {
  size_t spare = 0;
  for (const Rewrite& rewrite : normalizer) {
    if (text.empty()) break;
    buffers[spare].clear();
    text = rewrite(text, buffers[spare]);
    if (text.data() == buffers[spare].data()) spare = 1 - spare;
  }
  return text;
}

Rewrite rewrites::lowercase() {
  return each_character([](char32_t code, std::string& buffer) {
    append_character(buffer, utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
    if (code == 0x130) buffer += "\u0307";  // the one capital whose small form is two characters
  });
}

Rewrite rewrites::drop_marks() {
  return each_character([](char32_t code, std::string& buffer) {
    if (class_of(code) != kMark) append_character(buffer, code);
  });
}

Rewrite rewrites::replace(std::string from, std::string to) {
  return [from = std::move(from), to = std::move(to)](std::string_view text, std::string& buffer) {
    size_t copied = 0;
    for (size_t at = 0; !from.empty() && (at = text.find(from, copied)) != std::string_view::npos;) {
      buffer.append(text, copied, at - copied).append(to);
      copied = at + from.size();
    }
    return copied == 0 ? text : buffer.append(text, copied);
  };
}

Rewrite rewrites::replace(Pattern from, std::string to) {
  return [from = std::move(from), to = std::move(to)](std::string_view text, std::string& buffer) {
    while (!text.empty()) {
      const std::string_view valid = text.substr(0, valid_prefix(text));
      for (size_t at = 0; at < valid.size();) {
        const Pattern::Match match = from.find(valid, at);
        buffer.append(valid, at, match.begin - at);
        if (match.begin < valid.size()) buffer += to;
        at = match.end;
      }
      buffer += text.substr(valid.size(), 1);
      text.remove_prefix(std::min(valid.size() + 1, text.size()));
    }
    return std::string_view(buffer);
  };
}

Rewrite rewrites::prepend(std::string prefix) {
  return [prefix = std::move(prefix)](std::string_view text, std::string& buffer) -> std::string_view {
    return buffer.append(prefix).append(text);
  };
}

Rewrite rewrites::trim(bool start, bool end) {
  return [=](std::string_view text, std::string& /*buffer*/) {
    if (start) text = trim_start(text);
    return end ? trim_end(text) : text;
  };
}

Rewrite rewrites::space_each_word() {
  return [](std::string_view text, std::string& buffer) -> std::string_view {
    bool in_word = false;
    for (size_t at = 0; at < text.size();) {
      const Character character = character_at(text, at);
      const std::string_view bytes = text.substr(at, character.size);
      const bool visible = (class_of(character.code) & kSpace) == 0;
      if (visible && !in_word && bytes != kSpaceMark) buffer += ' ';
      if (visible) buffer += bytes;
      in_word = visible;
      at += character.size;
    }
    return buffer;
  };
}

void add_bert_rewrites(Normalizer& normalizer, BertOptions options) {
  normalizer.push_back(each_character([options](char32_t code, std::string& buffer) {
    if (options.clean && is_invisible(code)) return;
    const bool apart = options.space_ideographs && code >= 0x3400 && is_ideograph(code);
    if (apart) buffer += ' ';
    append_character(buffer, options.clean && (class_of(code) & kSpace) != 0 ? U' ' : code);
    if (apart) buffer += ' ';
  }));
  if (options.strip_accents) {
    normalizer.push_back(rewrites::unicode_form(UnicodeForm::Nfd));
    normalizer.push_back(each_character([](char32_t code, std::string& buffer) {
      if (category(code) != UTF8PROC_CATEGORY_MN) append_character(buffer, code);
    }));
  }
  if (options.lowercase) normalizer.push_back(rewrites::lowercase());
}

}  // namespace hearth::tokenizer
