#include <utf8proc.h>

#include <optional>

#include "base/error.h"
#include "formats/unaligned.h"
#include "tokenizer/normalizer.h"
#include "tokenizer/unicode.h"

namespace hearth::tokenizer {
namespace {

// The table is a 32-bit size, a double-array trie of that many bytes in darts-clone's layout, and the
// replacements, each ended by a zero byte.
class CharacterMap {
 public:
  explicit CharacterMap(std::string_view table) {
    const size_t trie_bytes = table.size() < 4 ? 0 : load<uint32_t>(table.data());
    if (trie_bytes < 4 || trie_bytes > table.size() - 4)
      fail("the tokenizer's precompiled_charsmap is damaged");
    for (size_t at = 4; at <= trie_bytes; at += 4) units_.push_back(load<uint32_t>(&table[at]));
    replacements_ = table.substr(4 + trie_bytes);
  }

  // As in Hugging Face, a grapheme of under six bytes is looked up whole, and any other by characters.
  std::string_view operator()(std::string_view text, std::string& buffer) const {
    while (!text.empty()) {
      const std::string_view grapheme = text.substr(0, grapheme_size(text));
      text.remove_prefix(grapheme.size());
      if (const auto whole = grapheme.size() < 6 ? look_up(grapheme) : std::nullopt) {
        buffer += *whole;
        continue;
      }
      for (size_t at = 0; at < grapheme.size();) {
        const std::string_view character = grapheme.substr(at, character_at(grapheme, at).size);
        buffer += look_up(character).value_or(character);
        at += character.size();
      }
    }
    return buffer;
  }

 private:
  static size_t grapheme_size(std::string_view text) {
    if (text.size() > 1 && text[0] != '\r' && (byte_at(text, 0) | byte_at(text, 1)) < 0x80) return 1;
    Character last = character_at(text, 0);
    size_t size = last.size;
    for (utf8proc_int32_t state = 0; last.valid() && size < text.size(); size += last.size) {
      const auto previous = static_cast<utf8proc_int32_t>(last.code);
      last = character_at(text, size);
      const auto code = static_cast<utf8proc_int32_t>(last.code);
      if (!last.valid() || utf8proc_grapheme_break_stateful(previous, code, &state)) break;
    }
    return size;
  }

  static uint32_t children(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) >> 6); }

  // The replacement of the shortest key that starts `text`.
  std::optional<std::string_view> look_up(std::string_view text) const {
    size_t node = children(units_[0]);
    for (size_t at = 0; at < text.size() && text[at] != 0; ++at) {
      node ^= byte_at(text, at);
      if (node >= units_.size() || (units_[node] & 0x800000FF) != byte_at(text, at)) break;
      const bool ends_key = (units_[node] & 0x100) != 0;
      node ^= children(units_[node]);
      if (!ends_key || node >= units_.size()) continue;
      const size_t offset = units_[node] & 0x7FFFFFFF;
      if (offset < replacements_.size()) return std::string_view(&replacements_[offset]);
    }
    return std::nullopt;
  }

  std::vector<uint32_t> units_;
  std::string replacements_;
};

}  // namespace

Rewrite rewrites::character_map(std::string_view table) { return CharacterMap(table); }

}  // namespace hearth::tokenizer
