#include "chat/tags.h"

#include <algorithm>

namespace hearth {
namespace {

// 0 if `text` does not start with a tag.
size_t tag_length(std::string_view text) {
  const size_t last = text[0] == '<' ? text.find_first_of("<>\n", 1)
                                     : text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_/", 1);
  return last != kNowhere && last > 1 && text[last] == (text[0] == '<' ? '>' : ']') ? last + 1 : 0;
}

}  // namespace

std::string_view leading_blanks(std::string_view text) {
  return text.substr(0, text.find_first_not_of(kBlanks));
}

std::string_view trailing_blanks(std::string_view text) {
  return text.substr(text.find_last_not_of(kBlanks) + 1);
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(leading_blanks(text).size());
  text.remove_suffix(trailing_blanks(text).size());
  return text;
}

std::string without_blanks(std::string_view text) {
  std::string rest(text);
  std::erase_if(rest, is_blank);
  return rest;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& byte : lower) byte = is_alphanumeric(byte) ? static_cast<char>(byte | 0x20) : byte;
  return lower;
}

bool names_reasoning(std::string_view name) {
  const std::string lower = lower_case(name);
  return contains(lower, "think") || contains(lower, "thought") || contains(lower, "reason");
}

std::vector<std::string_view> tags_in(std::string_view text) {
  std::vector<std::string_view> tags;
  for (size_t at = 0; (at = text.find_first_of("<[", at)) != kNowhere;) {
    const size_t length = tag_length(text.substr(at));
    if (length > 0) tags.push_back(text.substr(at, length));
    at += std::max<size_t>(length, 1);
  }
  return tags;
}

size_t common_start(std::string_view left, std::string_view right) {
  auto shared = static_cast<size_t>(
      std::mismatch(left.begin(), left.end(), right.begin(), right.end()).first - left.begin());
  for (const std::string_view text : {left, right}) {
    for (const std::string_view tag : tags_in(text)) {
      const auto begin = static_cast<size_t>(tag.data() - text.data());
      if (begin < shared && shared < begin + tag.size()) shared = begin;
    }
  }
  return shared;
}

}  // namespace hearth
