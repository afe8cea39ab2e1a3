#include "jinja/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "base/error.h"

namespace hearth::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// The character that ends at byte `end`.
Character character_before(std::string_view text, size_t end) {
  size_t begin = end - 1;
  while (begin > 0 && end - begin < 4 && (text[begin] & 0xC0) == 0x80) --begin;
  const Character last = character_at(text.substr(0, end), begin);
  return begin + last.size == end ? last : character_at(text.substr(0, end), end - 1);
}

// Removes characters from one end while `matches` holds.
template <class Matches>
Value drop_while(Value string, Side side, Matches matches) {
  while (string.size > 0) {
    const bool left = side == Side::Left;
    const Character next =
        left ? character_at(string.text(), 0) : character_before(string.text(), string.size);
    if (!matches(next.code)) break;
    string = left ? string.substring(next.size, string.size) : string.substring(0, string.size - next.size);
  }
  return string;
}

template <class Matches>
Value strip_matching(Value string, Side side, Matches matches) {
  if (side != Side::Right) string = drop_while(string, Side::Left, matches);
  return side == Side::Left ? string : drop_while(string, Side::Right, matches);
}

void split_at_spaces(Heap& heap, Value rest, int64_t most, Side from, List& parts) {
  for (; (rest = strip(rest, from)).size > 0; --most) {
    if (most == 0) return heap.append(parts, rest);
    const Value after = drop_while(rest, from, [](int32_t code) { return !is_space(code); });
    heap.append(parts, from == Side::Left ? rest.substring(0, rest.size - after.size)
                                          : rest.substring(after.size, rest.size));
    rest = after;
  }
}

void split_at_text(Heap& heap, Value rest, std::string_view separator, int64_t most, Side from, List& parts) {
  if (separator.empty()) fail("empty separator");
  const bool left = from == Side::Left;
  for (; most != 0; --most) {
    const size_t at = left ? find_text(rest.text(), separator) : find_last_text(rest.text(), separator);
    if (at == kNowhere) break;
    const Value before = rest.substring(0, at);
    const Value after = rest.substring(at + separator.size(), rest.size);
    heap.append(parts, left ? before : after);
    rest = left ? after : before;
  }
  heap.append(parts, rest);
}

bool ends_line(int32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

bool starts_word(Case wanted, int32_t previous) {
  if (wanted == Case::Title) return utf8proc_islower(previous) == 0 && utf8proc_isupper(previous) == 0;
  const bool opens =
      previous < 0x80 && std::string_view("-({[<").find(static_cast<char>(previous)) != kNowhere;
  return wanted == Case::Words && (opens || is_space(previous));
}

}  // namespace

Character character_at(std::string_view text, size_t at) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data()) + at;
  if (*bytes < 0x80) return {*bytes, 1};
  int32_t code = 0;
  const auto size = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size() - at), &code);
  return size > 0 ? Character{code, static_cast<size_t>(size)} : Character{0xFFFD, 1};
}

std::string encode_character(int32_t code) {
  uint8_t bytes[4];
  return {bytes, bytes + utf8proc_encode_char(code, bytes)};
}

size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (size_t at = 0; at < text.size(); at += character_at(text, at).size) ++count;
  return count;
}

size_t character_offset(std::string_view text, size_t index) {
  size_t at = 0;
  for (; index > 0 && at < text.size(); --index) at += character_at(text, at).size;
  return at;
}

bool is_space(int32_t code) {
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  return ends_line(code) || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
}

size_t find_text(std::string_view text, std::string_view part, size_t from) {
  if (part.size() <= 32) return text.find(part, from);
  if (from >= text.size()) return kNowhere;
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? kNowhere : static_cast<const char*>(found) - text.data();
}

size_t find_last_text(std::string_view text, std::string_view part) {
  if (part.size() <= 32) return text.rfind(part);
  // Searches a reversed tail that doubles, so the time follows the distance from the end.
  const std::string reversed(part.rbegin(), part.rend());
  for (size_t tail = 2 * part.size();; tail *= 2) {
    const std::string window(text.rbegin(), text.rbegin() + std::min(tail, text.size()));
    const size_t at = find_text(window, reversed);
    if (at != kNowhere) return text.size() - at - part.size();
    if (tail >= text.size()) return kNowhere;
  }
}

Value strip(const Value& string, Side side, const Value& characters) {
  if (characters.is_absent()) return strip_matching(string, side, is_space);
  if (!characters.is(Kind::String)) fail("the characters to strip must be a string");
  const std::string_view set = characters.text();
  if (set.size() == 1) return strip_matching(string, side, [&](int32_t code) { return code == set[0]; });
  std::unordered_set<int32_t> codes;
  for (size_t at = 0; at < set.size(); at += character_at(set, at).size)
    codes.insert(character_at(set, at).code);
  return strip_matching(string, side, [&](int32_t code) { return codes.contains(code); });
}

Value split(Heap& heap, const Value& string, const Value& separator, int64_t most, Side from) {
  const Value parts = heap.list();
  most = std::max<int64_t>(most, -1);
  if (separator.is_absent()) {
    split_at_spaces(heap, string, most, from, *parts.list);
  } else {
    if (!separator.is(Kind::String)) fail("the separator must be a string");
    split_at_text(heap, string, separator.text(), most, from, *parts.list);
  }
  if (from == Side::Right) std::reverse(parts.list->items, parts.list->items + parts.list->size);
  return parts;
}

Value split_lines(Heap& heap, const Value& string, bool keep_ends) {
  const Value lines = heap.list();
  for (Value rest = string; rest.size > 0;) {
    const Value after = drop_while(rest, Side::Left, [](int32_t code) { return !ends_line(code); });
    const size_t length = rest.size - after.size;
    size_t ending = after.size == 0 ? 0 : character_at(after.text(), 0).size;
    if (after.text().starts_with("\r\n")) ending = 2;
    heap.append(*lines.list, rest.substring(0, keep_ends ? length + ending : length));
    rest = after.substring(ending, after.size);
  }
  return lines;
}

Value replace(Heap& heap, const Value& string, const Value& old_text, const Value& new_text, int64_t most) {
  TextBuilder result(heap);
  size_t done = 0;
  size_t from = 0;
  for (most = std::max<int64_t>(most, -1); most != 0; --most) {
    const size_t at = find_text(string.text(), old_text.text(), from);
    if (at == kNowhere) break;
    result.add(string.substring(done, at));
    result.add(new_text);
    from = done = at + old_text.size;
    if (old_text.size == 0) from += at < string.size ? character_at(string.text(), at).size : 1;
  }
  if (from == 0) return string;
  result.add(string.substring(done, string.size));
  return result.take();
}

Value change_case(Heap& heap, const Value& string, Case wanted) {
  TextBuilder result(heap);
  int32_t previous = ' ';
  for (size_t at = 0; at < string.size;) {
    const auto [code, size] = character_at(string.text(), at);
    const bool upper =
        wanted == Case::Upper || (wanted == Case::Capital && at == 0) || starts_word(wanted, previous);
    const int32_t changed = upper ? utf8proc_toupper(code) : utf8proc_tolower(code);
    if (upper && code == 0xDF) {
      result.add(wanted == Case::Upper ? "SS" : "Ss", string.is_request_at(at));
    } else if (changed == code) {
      result.add(string.substring(at, at + size));
    } else {
      result.add(encode_character(changed), string.is_request_at(at));
    }
    previous = code;
    at += size;
  }
  return result.take();
}

Value escape_html(Heap& heap, const Value& string) {
  if (string.markup) return string;
  constexpr std::string_view kSpecial = "&<>'\"";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  TextBuilder result(heap);
  for (size_t at = 0; at < string.size; ++at) {
    const size_t which = kSpecial.find(string.bytes[at]);
    result.add(which == kNowhere ? string.text().substr(at, 1) : kEntities[which], string.is_request_at(at));
  }
  Value escaped = result.take();
  escaped.markup = true;
  return escaped;
}

}  // namespace hearth::jinja
