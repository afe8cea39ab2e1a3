#include "tokenizer/split.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace hearth::tokenizer {
namespace {

// Parts of published patterns that need quadratic time or a deep stack on a long run, and their equals.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kLinearForms = {{
    {R"(\s*[\r\n]+|\s{512})", R"((?<![^\S\r\n])\s*[\r\n]+|\s{512})"},
    {R"((?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+|)", R"(\p{L}(?:[\p{L}\p{M}]++| (?=\p{L}))*+|)"},
    {R"(\s+$)", R"((?:\G|(?<!\s))\s+$)"},
}};

std::string linear_form(std::string_view expression) {
  std::string result(expression);
  for (const auto& [slow, fast] : kLinearForms) {
    const size_t at = result.find(slow);
    const bool starts_branch = at == 0 || (at != std::string::npos && result[at - 1] == '|');
    if (at != std::string::npos && (starts_branch || slow[0] == '(')) result.replace(at, slow.size(), fast);
  }
  return result;
}

// The end of the group that starts a match's remaining digits. Only the first can be shorter than three.
size_t group_end(std::string_view text, size_t at, Pattern::Match match) {
  size_t digits = 3;
  if (at == match.begin) {
    const std::string_view all = text.substr(at, match.end - at);
    digits = (all.size() - std::ranges::count_if(all, is_continuation) + 2) % 3 + 1;
  }
  for (; digits > 0; --digits) at += character_at(text, at).size;
  return at;
}

}  // namespace

Split::Split(std::string_view expression, Mode mode) : mode_(mode) {
  if (mode == Mode::Isolate || mode == Mode::DropGaps) {
    scanner_ = WordScanner::for_pattern(expression);
    if (scanner_) return;
  }
  if (mode == Mode::Isolate && expression == patterns::kThousands) {
    mode_ = Mode::ThreesFromRight;
    expression = R"(\d++(*SKIP)\b)";
  }
  pattern_.emplace(linear_form(expression));
}

std::string_view Split::next_by_pattern(Cursor& cursor) const {
  const size_t begin = cursor.at;
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): there is a pattern wherever there is no scanner
  const Pattern& pattern = *pattern_;
  if (!cursor.ahead || cursor.ahead->end <= begin) cursor.ahead = pattern.find(cursor.text, begin);
  const Pattern::Match match = *cursor.ahead;
  const bool in_gap = begin < match.begin;

  if (in_gap) {
    cursor.at = mode_ == Mode::JoinPrevious ? match.end : match.begin;
  } else if (mode_ == Mode::JoinNext) {
    cursor.ahead = pattern.find(cursor.text, match.end);
    cursor.at = cursor.ahead->begin;
  } else {
    cursor.at = mode_ == Mode::ThreesFromRight ? group_end(cursor.text, begin, match) : match.end;
  }
  if (mode_ == (in_gap ? Mode::DropGaps : Mode::DropMatches)) return {};
  return cursor.text.substr(begin, cursor.at - begin);
}

}  // namespace hearth::tokenizer
