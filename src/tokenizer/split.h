#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "tokenizer/pattern.h"
#include "tokenizer/word_scanner.h"

namespace hearth::tokenizer {

// One stage of cutting text into words. No token reaches across a cut.
class Split {
 public:
  // What becomes of the pattern's matches and of the gaps between them.
  enum class Mode : uint8_t {
    Isolate,
    DropMatches,
    DropGaps,
    JoinPrevious,     // a match goes with the gap before it
    JoinNext,         // or with the gap after it
    ThreesFromRight,  // a match is cut as thousands separators would cut it
  };

  // How far one text, which must be valid UTF-8, has been split.
  struct Cursor {
    std::string_view text;
    size_t at = 0;
    std::optional<Pattern::Match> ahead = std::nullopt;  // found, but not yet passed

    bool done() const { return at == text.size(); }
  };

  explicit Split(std::string_view expression, Mode mode = Mode::Isolate);

  // Moves the cursor past one part and returns it. A part that is dropped comes back empty.
  std::string_view next(Cursor& cursor) const {
    if (!scanner_) return next_by_pattern(cursor);
    const size_t begin = cursor.at;
    cursor.at = scanner_->word_end(cursor.text, begin);
    return {cursor.text.data() + begin, cursor.at - begin};
  }

 private:
  std::string_view next_by_pattern(Cursor& cursor) const;

  Mode mode_;
  std::optional<WordScanner> scanner_;
  std::optional<Pattern> pattern_;
};

namespace patterns {
// Hugging Face counts every ASCII symbol as punctuation.
constexpr std::string_view kPunctuation = R"([\p{P}!-/:-@\[-`{-~])";
constexpr std::string_view kBertWords = R"([\p{P}!-/:-@\[-`{-~]|[^\s\p{P}!-/:-@\[-`{-~]+)";
constexpr std::string_view kThousands = R"(\d{1,3}(?=(?:\d{3})*\b))";
}  // namespace patterns

}  // namespace hearth::tokenizer
