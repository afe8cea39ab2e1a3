#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/pattern.h"

namespace hearth::tokenizer {

// One rewrite of a text. It returns a view of its input if it can, and otherwise of `buffer`, which it
// gets empty. Bytes that are not UTF-8 pass through.
using Rewrite = std::function<std::string_view(std::string_view text, std::string& buffer)>;
using Normalizer = std::vector<Rewrite>;
using NormalizerBuffers = std::array<std::string, 2>;

// The result points into `text` or `buffers`.
std::string_view normalize(const Normalizer& normalizer, std::string_view text, NormalizerBuffers& buffers);

enum class UnicodeForm : uint8_t { Nfc, Nfd, Nfkc, Nfkd };

namespace rewrites {

Rewrite unicode_form(UnicodeForm form);
Rewrite lowercase();
Rewrite drop_marks();
Rewrite replace(std::string from, std::string to);
Rewrite replace(Pattern from, std::string to);
Rewrite prepend(std::string prefix);
Rewrite trim(bool start, bool end);

// Leaves one space before each word, as splitting on white space and then marking each word would.
Rewrite space_each_word();

// SentencePiece's compiled replacement table.
Rewrite character_map(std::string_view table);

}  // namespace rewrites

struct BertOptions {
  bool clean = true;  // drop control characters and turn all white space into spaces
  bool space_ideographs = true;
  bool strip_accents = true;
  bool lowercase = true;
};

void add_bert_rewrites(Normalizer& normalizer, BertOptions options);

}  // namespace hearth::tokenizer
