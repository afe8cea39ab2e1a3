#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/marked_text.h"
#include "base/token.h"

namespace hearth {

struct ModelFiles;

struct EncodeOptions {
  bool add_special = true;    // put BOS and EOS (or CLS and SEP) around the text, if the model asks for them
  bool parse_special = true;  // read a control token's spelling as that token
  // Encoding may stop once it is past this many tokens. A result that is longer is then incomplete.
  size_t most_tokens = std::numeric_limits<size_t>::max();
};

// Two texts as one input of a reranker.
struct TokenPair {
  std::vector<Token> tokens;
  std::vector<uint8_t> segments;  // for each token: 0 in the first text, 1 in the second
};

// Text to ids and back. Copies share their tables, and every method may run on many threads at once.
class Tokenizer {
 public:
  // Reads a GGUF's metadata or a checkpoint's JSON files. `files` is not needed afterwards.
  explicit Tokenizer(const ModelFiles& files);

  // Takes any bytes.
  std::vector<Token> encode(std::string_view text, const EncodeOptions& options = {}) const;

  // The same for a rendered prompt. No control token covers a request byte, and neither does an added token
  // that is part of one of the `markers`, such as "</think>". All other text is encoded unbroken.
  // A prompt that already starts with BOS does not get a second one.
  std::vector<Token> encode(const MarkedText& prompt, std::span<const std::string> markers = {},
                            const EncodeOptions& options = {}) const;

  // Such as [CLS] first [SEP] second [SEP]. Both are request text.
  TokenPair encode_pair(std::string_view first, std::string_view second) const;

  // The text that `tokens` were encoded from, with the spellings of control tokens, byte for byte.
  std::string decode(std::span<const Token> tokens) const;

  size_t size() const;

  // The bytes that a token adds to a reply: a control token's spelling, and nothing for an id outside the
  // vocabulary, as a model's logits may be wider than that. They may be part of a UTF-8 character.
  std::string_view piece(Token token) const;

  bool is_control(Token token) const;
  bool is_end_of_generation(Token token) const;

  // The one token whose piece is `spelling`.
  std::optional<Token> find(std::string_view spelling) const;

  std::optional<Token> bos() const;
  std::optional<Token> eos() const;
  bool adds_bos() const;
  // Whether encoding puts a space before the text, so that a reply's first space is not part of it.
  bool adds_space_prefix() const;

 private:
  struct Tables;
  class Encoding;

  std::shared_ptr<const Tables> tables_;
};

}  // namespace hearth
