#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/vocabulary.h"

namespace hearth::tokenizer {

// Working memory of one encoding, kept from word to word.
struct Scratch {
  struct Symbol {
    Token token;
    Token joined;    // with the next symbol, if they can join
    uint32_t begin;  // in the word
    uint32_t previous;
    uint32_t next;
  };
  struct PathEnd {
    double score;
    uint32_t size;  // of the last token; 0 until a path gets here
    Token token;
  };

  std::vector<Symbol> symbols;
  std::vector<uint64_t> tournament;
  std::vector<PathEnd> paths;
  std::string word;
};

// Cuts one word into tokens. Characters that the vocabulary lacks come out as its byte tokens or its
// unknown token, and are dropped if it has neither.
class WordModel {
 public:
  WordModel(const Vocabulary& vocabulary, const Definition& definition)
      : vocabulary_(vocabulary), unknown_(definition.unknown), fuses_unknown_(definition.fuses_unknown) {}
  WordModel(const WordModel&) = delete;
  WordModel& operator=(const WordModel&) = delete;
  virtual ~WordModel() = default;

  // Appends to `tokens`. The word is not empty, and is shorter than 4 GiB.
  virtual void encode(std::string_view word, Scratch& scratch, std::vector<Token>& tokens) const = 0;

 protected:
  const Vocabulary& vocabulary() const { return vocabulary_; }
  Token unknown() const { return unknown_; }

  // The word's own tokens start at `word_start`.
  void append_unknown(std::string_view character, size_t word_start, std::vector<Token>& tokens) const;

 private:
  const Vocabulary& vocabulary_;
  Token unknown_;
  bool fuses_unknown_;
};

std::unique_ptr<WordModel> make_pair_model(const Vocabulary& vocabulary, const Definition& definition);
std::unique_ptr<WordModel> make_word_model(const Vocabulary& vocabulary, const Definition& definition);

}  // namespace hearth::tokenizer
