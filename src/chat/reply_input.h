#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat/reply_parser.h"

namespace hearth {

// Maybe: the text so far fits, and only more of it can tell.
enum class Match : uint8_t { No, Yes, Maybe };

// The outcome of reading some part of a reply.
enum class Progress : uint8_t { NeedsMore, Done, Failed };

// A marker of the reply format, ready for matching. A model may vary the whitespace between its parts.
class Pattern {
 public:
  Pattern() = default;
  Pattern(std::string_view marker, std::span<const ReplyContext::Marker> tokens);

  bool empty() const { return units_.empty(); }
  char first() const { return empty() ? '\0' : units_[0].byte; }
  // The whitespace that the template writes around the marker. Matching ignores it.
  const std::string& blanks_before() const { return before_; }
  const std::string& blanks_after() const { return after_; }

 private:
  friend class ReplyInput;
  struct Unit {
    char byte;
    bool after_blanks;  // whitespace may come before it
    bool needs_token;   // it does not count in an ordinary token
    bool any_number;
  };

  std::vector<Unit> units_;
  std::string before_;
  std::string after_;
};

// The reply so far, as valid UTF-8, and a position in it. Every look ahead is bounded, so a reader may
// simply try again from the same position when more text has come.
class ReplyInput {
 public:
  // `ordinary` says that the bytes are known not to be a marker's token.
  void add(std::string_view bytes, bool ordinary);
  void end();

  const std::string& text() const { return text_; }
  bool ended() const { return ended_; }
  // What running out of text means.
  Match exhausted() const { return ended_ ? Match::No : Match::Maybe; }
  Progress starved() const { return ended_ ? Progress::Failed : Progress::NeedsMore; }

  // Each moves `from` past what it matched if the answer is Yes.
  Match match(const Pattern& pattern, size_t& from) const;
  Match match_after_blanks(const Pattern& pattern, size_t& from) const;
  Match match_exactly(std::string_view bytes, size_t& from) const;
  // Steps over a bounded run of whitespace. False if that reaches the end of the text.
  bool skip_blanks(size_t& from) const;
  // Whether the reply has ended before or inside `pattern`.
  bool is_cut_off(const Pattern& pattern, size_t from) const;

  size_t at = 0;

 private:
  Match match_so_far(const Pattern& pattern, size_t& from) const;

  std::string text_;
  std::vector<bool> ordinary_;  // for each byte
  std::string partial_;         // the start of a character
  bool ended_ = false;
};

// Appends a delta, joining it to the last one where that means the same.
void emit(std::vector<ReplyDelta>& deltas, ReplyDelta::Kind kind, std::string_view text);

}  // namespace hearth
