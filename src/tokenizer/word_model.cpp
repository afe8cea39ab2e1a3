#include "tokenizer/word_model.h"

#include <algorithm>

namespace hearth::tokenizer {
namespace {

// The sequence of tokens with the highest total score.
class UnigramModel final : public WordModel {
 public:
  UnigramModel(const Vocabulary& vocabulary, const Definition& definition)
      : WordModel(vocabulary, definition),
        scores_(definition.scores),
        unknown_score_(std::ranges::min(scores_) - kUnknownPenalty) {}

  void encode(std::string_view word, Scratch& scratch, std::vector<Token>& tokens) const override {
    std::vector<Scratch::PathEnd>& paths = scratch.paths;
    paths.assign(word.size() + 1, {0, 0, kNoToken});
    for (size_t begin = 0; begin < word.size(); begin += character_at(word, begin).size) {
      extend(word, begin, paths);
    }
    // Each step of the best path is stored at its end. Move it to its start, to read the path forwards.
    Scratch::PathEnd step = paths.back();
    for (size_t at = word.size(); at > 0;) {
      at -= step.size;
      std::swap(step, paths[at]);
    }
    const size_t word_start = tokens.size();
    for (size_t at = 0; at < word.size(); at += paths[at].size) {
      if (paths[at].token == kNoToken) {
        append_unknown(word.substr(at, paths[at].size), word_start, tokens);
      } else {
        tokens.push_back(paths[at].token);
      }
    }
  }

 private:
  static constexpr double kUnknownPenalty = 10;  // SentencePiece's

  void extend(std::string_view word, size_t begin, std::vector<Scratch::PathEnd>& paths) const {
    for (size_t end = begin; end < word.size() && end - begin < vocabulary().longest_piece();) {
      const bool one_character = end == begin;
      end += character_at(word, end).size;
      const Token token = vocabulary().find(Key(word.substr(begin, end - begin), word.data() + word.size()));
      if (token == kNoToken && !one_character) continue;
      const double score = paths[begin].score + (token == kNoToken ? unknown_score_ : scores_[token]);
      if (paths[end].size == 0 || score > paths[end].score) {
        paths[end] = {score, static_cast<uint32_t>(end - begin), token};
      }
    }
  }

  std::vector<double> scores_;
  double unknown_score_;
};

// The longest token at each step. A word's first token has a space in front; the word is unknown as a whole
// if any part is.
class WordPieceModel final : public WordModel {
 public:
  WordPieceModel(const Vocabulary& vocabulary, const Definition& definition)
      : WordModel(vocabulary, definition), longest_word_(definition.longest_word) {}

  void encode(std::string_view word, Scratch& scratch, std::vector<Token>& tokens) const override {
    const size_t word_start = tokens.size();
    const size_t characters = word.size() - std::ranges::count_if(word, is_continuation);
    if (characters <= longest_word_ && cover(scratch.word.assign(" ").append(word), tokens)) return;
    tokens.resize(word_start);
    if (unknown() != kNoToken) tokens.push_back(unknown());
  }

 private:
  bool cover(std::string_view rest, std::vector<Token>& tokens) const {
    while (!rest.empty()) {
      Token token = kNoToken;
      size_t size = std::min(rest.size(), vocabulary().longest_piece());
      while (size > 0 && (token = vocabulary().find(Key(rest.substr(0, size)))) == kNoToken) --size;
      if (size == 0) return false;
      tokens.push_back(token);
      rest.remove_prefix(size);
    }
    return true;
  }

  size_t longest_word_;
};

}  // namespace

void WordModel::append_unknown(std::string_view character, size_t word_start,
                               std::vector<Token>& tokens) const {
  if (std::ranges::none_of(character, [&](uint8_t byte) { return vocabulary_.fallback(byte) == kNoToken; })) {
    for (const uint8_t byte : character) tokens.push_back(vocabulary_.fallback(byte));
    return;
  }
  const bool fused = fuses_unknown_ && tokens.size() > word_start && tokens.back() == unknown_;
  if (unknown_ != kNoToken && !fused) tokens.push_back(unknown_);
}

std::unique_ptr<WordModel> make_word_model(const Vocabulary& vocabulary, const Definition& definition) {
  if (definition.algorithm == Algorithm::Pairs) return make_pair_model(vocabulary, definition);
  if (definition.algorithm == Algorithm::Unigram)
    return std::make_unique<UnigramModel>(vocabulary, definition);
  return std::make_unique<WordPieceModel>(vocabulary, definition);
}

}  // namespace hearth::tokenizer
