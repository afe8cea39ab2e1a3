#include "tokenizer/word_encoder.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace hearth::tokenizer {
namespace {

constexpr size_t kLongestRepeat = 255;
constexpr size_t kMostRepeats = 65536;
constexpr size_t kRepeatedValues = size_t{1} << 20;

// Merging drops or fuses bytes that have no token, which a cut would disturb.
bool spells_wide_characters(const Vocabulary& vocabulary) {
  for (unsigned byte = 0x80; byte < 0xF0; ++byte) {
    const bool is_used = byte != 0xC0 && byte != 0xC1;
    const bool is_token = vocabulary.find(Key(std::string(1, static_cast<char>(byte)))) != kNoToken;
    if (is_used && !is_token && vocabulary.fallback(byte) == kNoToken) return false;
  }
  return true;
}

}  // namespace

WordTables::WordTables(const Vocabulary& tokens, const Definition& definition)
    : vocabulary(tokens),
      model(make_word_model(tokens, definition)),
      encodes_itself(tokens.size()),
      prefers_whole_words(definition.prefers_whole_words),
      grows_with_word(definition.algorithm != Algorithm::WordPiece) {
  if (definition.algorithm == Algorithm::Pairs && spells_wide_characters(tokens)) seams.emplace(tokens);
}

WordEncoder::WordEncoder(const WordTables& tables, const std::vector<Split>& splits, size_t text_size,
                         size_t most_tokens, std::vector<Token>& tokens)
    : tables_(tables),
      splits_(splits),
      most_tokens_(most_tokens),
      tokens_(tokens),
      cursors_(splits.size()),
      repeats_(std::bit_ceil(std::min(text_size / 16 + 1, kMostRepeats))) {
  repeated_.reserve(std::min(text_size / 2, kRepeatedValues));
}

[[gnu::always_inline]] inline void WordEncoder::queue_word(std::string_view word) {
  queue_[queued_] = Key(word, text_end_);
  tables_.vocabulary.prefetch(queue_[queued_]);
  if (++queued_ == queue_.size()) encode_queue();
}

void WordEncoder::encode_queue() {
  for (const Key& key : std::span(queue_.data(), std::exchange(queued_, 0))) {
    const Token whole = tables_.vocabulary.find(key);
    if (whole != kNoToken &&
        (tables_.prefers_whole_words || tables_.encodes_itself[whole].load(std::memory_order_relaxed))) {
      tokens_.push_back(whole);
    } else {
      encode_rare_word(key, whole);
    }
  }
}

void WordEncoder::encode(std::string_view text) {
  text_end_ = text.data() + text.size();
  if (splits_.empty()) encode_unsplit(std::exchange(text, {}));
  while (!text.empty() && !over()) {
    const size_t valid = valid_prefix(text);
    if (valid > 0) {
      encode_valid(text.substr(0, valid));
    } else {
      queue_word(text.substr(0, 1));  // patterns cannot read this byte, so it is a word of its own
    }
    text.remove_prefix(std::max<size_t>(valid, 1));
  }
  encode_queue();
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
        if (const std::string_view word = split.next(cursor); !word.empty()) queue_word(word);
      }
    }
  }
}

void WordEncoder::encode_unsplit(std::string_view text) {
  const bool cuts = tables_.seams && !tables_.prefers_whole_words;
  for (size_t begin = 0, end = 0; begin < text.size() && !over(); begin = end) {
    end = cuts ? tables_.seams->next_between_bytes(text, begin) : text.size();
    queue_word({&text[begin], end - begin});
  }
}

void WordEncoder::encode_rare_word(const Key& key, Token whole) {
  const std::string_view word = key.bytes;
  const bool is_wide = is_continuation(word.back()) && tables_.seams && whole == kNoToken;
  size_t end = is_wide ? tables_.seams->next_between_characters(word, 0) : word.size();
  if (end == word.size()) return encode_part(key, whole);

  std::array<Key, 8> parts;
  for (size_t begin = 0; begin < word.size() && !over();) {
    size_t count = 0;
    for (; count < parts.size() && begin < word.size(); ++count) {
      parts[count] = Key({&word[begin], end - begin}, text_end_);
      tables_.vocabulary.prefetch(parts[count]);
      begin = std::exchange(end, tables_.seams->next_between_characters(word, end));
    }
    for (const Key& part : std::span(parts.data(), count)) encode_part(part, tables_.vocabulary.find(part));
  }
}

void WordEncoder::encode_part(const Key& key, Token whole) {
  if (whole != kNoToken && tables_.encodes_itself[whole].load(std::memory_order_relaxed)) {
    return tokens_.push_back(whole);
  }
  const std::string_view word = key.bytes;
  if (word.size() > kLongestRepeat) return encode_long_word(word);

  const auto check = static_cast<uint32_t>(key.hash >> 16);
  Repeat& repeat = repeats_[(key.hash >> 48) & (repeats_.size() - 1)];
  if (repeat.check == check) {
    const Token* record = &repeated_[repeat.at];
    const std::span known(record + 2, record[1]);
    if (std::string_view(reinterpret_cast<const char*>(known.data() + known.size()), record[0]) == word) {
      for (const Token token : known) tokens_.push_back(token);
      return;
    }
  }

  const size_t start = tokens_.size();
  tables_.model->encode(word, scratch_, tokens_);
  const size_t count = tokens_.size() - start;
  if (count == 1 && tokens_.back() == whole) {
    tables_.encodes_itself[whole].store(true, std::memory_order_relaxed);
  } else if (const size_t at = repeated_.size(); at < kRepeatedValues) {
    repeat = {check, static_cast<uint32_t>(at)};
    repeated_.resize(at + 2 + count + (word.size() + sizeof(Token) - 1) / sizeof(Token));
    repeated_[at] = static_cast<Token>(word.size());
    repeated_[at + 1] = static_cast<Token>(count);
    std::copy_n(tokens_.data() + start, count, &repeated_[at + 2]);
    std::memcpy(&repeated_[at + 2 + count], word.data(), word.size());
  }
}

void WordEncoder::encode_long_word(std::string_view word) {
  if (over()) return;
  // If a start of the word is too many tokens already, the rest need not be read. No token is longer than
  // the longest piece, so this start is, unless it has unknown characters.
  const size_t start = tokens_.size();
  const size_t longest = std::max<size_t>(tables_.vocabulary.longest_piece(), 4);
  if (const size_t room = most_tokens_ - start; tables_.grows_with_word && word.size() / longest > room) {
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
