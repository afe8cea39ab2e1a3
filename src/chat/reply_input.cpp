#include "chat/reply_input.h"

#include "chat/tags.h"
#include "tokenizer/unicode.h"

namespace hearth {
namespace {

constexpr size_t kMostBlanks = 256;
constexpr size_t kMostDigits = 20;
constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

void flag_part(std::string_view text, std::string_view part, std::vector<bool>& flags) {
  for (size_t at = 0; !part.empty() && (at = text.find(part, at)) != kNowhere; at += part.size()) {
    std::fill_n(flags.begin() + static_cast<ptrdiff_t>(at), part.size(), true);
  }
}

}  // namespace

Pattern::Pattern(std::string_view marker, std::span<const ReplyContext::Marker> tokens)
    : before_(leading_blanks(marker)), after_(trailing_blanks(marker)) {
  std::vector<bool> in_token(marker.size());
  std::vector<bool> in_tag(marker.size());
  for (const ReplyContext::Marker& token : tokens) flag_part(marker, token.text, in_token);
  for (const std::string_view tag : tags_in(marker))
    std::fill_n(in_tag.begin() + (tag.data() - marker.data()), tag.size(), true);

  for (size_t at = 0; at < marker.size(); ++at) {
    const char byte = marker[at];
    const bool number = is_digit(byte) && !in_tag[at];
    if (is_blank(byte) || (number && !empty() && units_.back().any_number)) continue;
    const char previous = empty() ? '\0' : marker[at - 1];
    const bool after_blanks =
        !empty() && (is_blank(previous) || contains(">[],", {&previous, 1}) || contains("<[],", {&byte, 1}));
    units_.push_back({byte, after_blanks, in_token[at], number});
  }
}

void ReplyInput::add(std::string_view bytes, bool ordinary) {
  partial_ += bytes;
  size_t done = 0;
  while (done < partial_.size()) {
    const tokenizer::Character character = tokenizer::character_at(partial_, done);
    if (character.code == tokenizer::Character::kCutOff) break;
    text_ += character.valid() ? std::string_view(partial_).substr(done, character.size) : kReplacement;
    done += character.size;
  }
  partial_.erase(0, done);
  ordinary_.resize(text_.size(), ordinary);
}

void ReplyInput::end() {
  if (!partial_.empty()) text_ += kReplacement;
  partial_.clear();
  ordinary_.resize(text_.size(), true);
  ended_ = true;
}

bool ReplyInput::skip_blanks(size_t& from) const {
  const size_t limit = std::min(text_.size(), from + kMostBlanks);
  while (from < limit && is_blank(text_[from])) ++from;
  return from < text_.size();
}

Match ReplyInput::match_so_far(const Pattern& pattern, size_t& from) const {
  size_t next = from;
  for (const Pattern::Unit& unit : pattern.units_) {
    if (unit.after_blanks) skip_blanks(next);
    if (next == text_.size()) return Match::Maybe;
    if (unit.any_number) {
      const size_t begin = next;
      while (next < text_.size() && next - begin < kMostDigits && is_digit(text_[next])) ++next;
      if (next == begin) return Match::No;
      if (next == text_.size()) return Match::Maybe;
    } else if (text_[next] != unit.byte || (unit.needs_token && ordinary_[next])) {
      return Match::No;
    } else {
      ++next;
    }
  }
  from = next;
  return Match::Yes;
}

Match ReplyInput::match(const Pattern& pattern, size_t& from) const {
  const Match result = match_so_far(pattern, from);
  return result == Match::Maybe ? exhausted() : result;
}

Match ReplyInput::match_after_blanks(const Pattern& pattern, size_t& from) const {
  size_t next = from;
  if (!pattern.empty()) skip_blanks(next);
  const Match result = match(pattern, next);
  if (result == Match::Yes) from = next;
  return result;
}

Match ReplyInput::match_exactly(std::string_view bytes, size_t& from) const {
  const std::string_view next = std::string_view(text_).substr(from, bytes.size());
  if (next != bytes) return bytes.starts_with(next) ? exhausted() : Match::No;
  from += bytes.size();
  return Match::Yes;
}

bool ReplyInput::is_cut_off(const Pattern& pattern, size_t from) const {
  return ended_ && (!skip_blanks(from) || match_so_far(pattern, from) == Match::Maybe);
}

void emit(std::vector<ReplyDelta>& deltas, ReplyDelta::Kind kind, std::string_view text) {
  if (text.empty()) return;
  if (deltas.empty() || deltas.back().kind != kind) deltas.push_back({kind, {}});
  deltas.back().text += text;
}

}  // namespace hearth
