#include "tokenizer/word_encoder.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/error.h"
#include "base/limits.h"

namespace hearth::tokenizer {
namespace {

constexpr size_t kLongestRepeat = 255;
constexpr size_t kMostRepeats = 65536;
constexpr size_t kRepeatText = 4 * limits::kMiB;

size_t pair_at(std::string_view text, size_t at) { return load<uint16_t>(&text[at]); }

}  // namespace

WordTables::WordTables(const Vocabulary& tokens, const Definition& definition)
    : vocabulary(tokens), model(make_word_model(tokens, definition)), encodes_itself(tokens.size()) {
  const bool merges = definition.algorithm == Algorithm::Pairs;
  if (merges && definition.prefers_whole_words) {
    for (std::atomic<bool>& flag : encodes_itself) flag.store(true, std::memory_order_relaxed);
  }
  // Unknown characters fuse across a cut, so every byte needs a token.
  bool spells_all = true;
  for (unsigned byte = 0x80; byte < 0xC0; ++byte)
    spells_all = spells_all && tokens.fallback(byte) != kNoToken;
  if (!merges || definition.prefers_whole_words || !definition.pipeline.splits.empty() || !spells_all) return;

  inner_pairs = std::make_unique<std::bitset<65536>>();
  for (Token token = 0; token < static_cast<Token>(tokens.size()); ++token) {
    const std::string_view piece = tokens.kind(token) == TokenKind::Control ? "" : tokens.piece(token);
    for (size_t at = 0; at + 1 < piece.size(); ++at) (*inner_pairs)[pair_at(piece, at)] = true;
  }
}

WordEncoder::WordEncoder(const WordTables& tables, const std::vector<Split>& splits, size_t text_size,
                         size_t most_tokens, std::vector<Token>& tokens)
    : tables_(tables),
      splits_(splits),
      most_tokens_(most_tokens),
      tokens_(tokens),
      cursors_(splits.size()),
      repeats_(std::bit_ceil(std::min(text_size / 32 + 1, kMostRepeats))) {}

[[gnu::always_inline]] inline void WordEncoder::encode_word(std::string_view word) {
  const Key key(word, text_end_);
  const Token whole = tables_.vocabulary.find(key);
  if (whole != kNoToken && tables_.encodes_itself[whole].load(std::memory_order_relaxed)) {
    tokens_.push_back(whole);
  } else {
    encode_rare_word(key, whole);
  }
}

void WordEncoder::encode(std::string_view text) {
  text_end_ = text.data() + text.size();
  if (splits_.empty()) {
    if (!text.empty()) encode_unsplit(text);
    return;
  }
  while (!text.empty() && !over()) {
    const size_t valid = valid_prefix(text);
    if (valid > 0) {
      encode_valid(text.substr(0, valid));
    } else {
      encode_word(text.substr(0, 1));  // patterns cannot read this byte, so it is a word of its own
    }
    text.remove_prefix(std::max<size_t>(valid, 1));
  }
}

// Each split cuts the parts of the one before it.
void WordEncoder::encode_valid(std::string_view text) {
  const size_t last = splits_.size() - 1;
  cursors_[0] = {text};
  for (size_t depth = 0; !over();) {
    Split::Cursor& cursor = cursors_[depth];
    if (cursor.done()) {
      if (depth-- == 0) return;
    } else if (depth < last) {
      cursors_[depth + 1] = {splits_[depth].next(cursor)};
      ++depth;
    } else {
      for (const Split& split = splits_[last]; !cursor.done() && !over();) {
        if (const std::string_view word = split.next(cursor); !word.empty()) encode_word(word);
      }
    }
  }
}

void WordEncoder::encode_unsplit(std::string_view text) {
  size_t begin = 0;
  if (tables_.inner_pairs) {
    const std::bitset<65536>& inner = *tables_.inner_pairs;
    for (size_t at = 1; at < text.size(); ++at) {
      if (inner[pair_at(text, at - 1)] || is_continuation(text[at])) continue;
      encode_word({&text[begin], at - begin});
      if (over()) return;
      begin = at;
    }
  }
  encode_word(text.substr(begin));
}

void WordEncoder::encode_rare_word(const Key& key, Token whole) {
  const std::string_view word = key.bytes;
  if (word.size() > kLongestRepeat) return encode_long_word(word);

  const auto check = static_cast<uint32_t>(key.hash >> 16);
  Repeat& repeat = repeats_[(key.hash >> 48) & (repeats_.size() - 1)];
  if (repeat.check == check && std::string_view(&repeat_text_[repeat.text_at], repeat.size) == word) {
    for (size_t i = 0; i < repeat.count; ++i) tokens_.push_back(tokens_[repeat.tokens_at + i]);
    return;
  }

  const size_t start = tokens_.size();
  tables_.model->encode(word, scratch_, tokens_);
  const size_t count = tokens_.size() - start;
  if (count == 1 && tokens_.back() == whole) {
    tables_.encodes_itself[whole].store(true, std::memory_order_relaxed);
  } else if (repeat_text_.size() < kRepeatText && start <= std::numeric_limits<uint32_t>::max()) {
    repeat = {check, static_cast<uint16_t>(word.size()), static_cast<uint16_t>(count),
              static_cast<uint32_t>(repeat_text_.size()), static_cast<uint32_t>(start)};
    repeat_text_ += word;
  }
}

void WordEncoder::encode_long_word(std::string_view word) {
  if (over()) return;
  // If a start of the word is too many tokens already, the rest need not be read. No token is longer than
  // the longest piece, so this start is, unless it has unknown characters.
  const size_t start = tokens_.size();
  const size_t longest = std::max<size_t>(tables_.vocabulary.longest_piece(), 4);
  if (const size_t room = most_tokens_ - start; word.size() / longest > room) {
    tables_.model->encode(word.substr(0, std::min((room + 2) * longest, limits::kWordBytes)), scratch_,
                          tokens_);
    if (tokens_.size() - start > room + 1) return;
    tokens_.resize(start);
  }
  if (word.size() > limits::kWordBytes) {
    fail("the text has an unbroken run of {} bytes, over the limit of {}", word.size(), limits::kWordBytes);
  }
  tables_.model->encode(word, scratch_, tokens_);
}

}  // namespace hearth::tokenizer
