#pragma once

#include <bitset>
#include <cstddef>
#include <string_view>

#include "tokenizer/vocabulary.h"

namespace hearth::tokenizer {

// Places in a text that no token of a vocabulary can reach across. Pair merging gives the same result for
// the two sides alone, and short parts are often whole tokens or repeats, which need no merging at all.
class Seams {
 public:
  explicit Seams(const Vocabulary& vocabulary);

  // Both return the first seam after `at`, or the size of the text.

  // Between two bytes that no token has side by side. This finds the words where a model has no splits.
  size_t next_between_bytes(std::string_view text, size_t at) const {
    for (++at; at < text.size(); ++at) {
      if (!inner_bytes_[load<uint16_t>(&text[at - 1])] && !is_continuation(text[at])) break;
    }
    return at;
  }

  // Between two three-byte characters. This breaks up Chinese and Japanese, whose words are whole clauses.
  size_t next_between_characters(std::string_view text, size_t at) const;

 private:
  std::bitset<65536> inner_bytes_;
  HashFilter inner_characters_;
};

}  // namespace hearth::tokenizer
