#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

#include "base/token.h"
#include "formats/metadata.h"
#include "tokenizer/normalizer.h"
#include "tokenizer/split.h"

namespace hearth::tokenizer {

constexpr Token kNoToken = -1;

enum class Algorithm : uint8_t { Pairs, Unigram, WordPiece };

// How a file writes the bytes of its tokens.
enum class Spelling : uint8_t {
  Plain,
  ByteLevel,   // one printable character for each byte
  SpaceMarks,  // U+2581 for a space
  Hashes,      // "##" before the rest of a word
};

enum class TokenKind : uint8_t {
  Ordinary,
  Byte,     // "<0x41>", for text that no other token covers
  Added,    // found by its spelling in any text
  Control,  // found by its spelling in trusted text
  Unused,
};

// An added or control token, with Hugging Face's rules for finding it.
struct AddedToken {
  Token token = kNoToken;
  bool strips_left = false;  // takes the white space on that side with it
  bool strips_right = false;
  bool whole_word = false;  // only where no letter or digit touches it
  bool normalized = false;  // looked for after the normalizer has run
};

// A rule that joins two tokens: their spellings, with one byte between them.
struct MergeRule {
  const char* text = nullptr;
  uint32_t left_size = 0;
  uint32_t right_size = 0;

  static MergeRule from_line(std::string_view line);  // "left right"
  std::string_view left() const { return {text, left_size}; }
  std::string_view right() const { return {text + left_size + 1, right_size}; }
};

// The tokens around one text or two.
struct Frame {
  std::vector<Token> before;
  std::vector<Token> between;
  std::vector<Token> after;
  size_t between_in_first = 0;  // how many of `between` belong to the first text's segment
  uint8_t second_segment = 0;
};

// The steps from text to words, in order. Added tokens are cut out before the first and after it.
struct Pipeline {
  enum class Prefix : uint8_t { Never, First, Always };

  Normalizer normalizer;
  Normalizer spacing;
  Prefix prefix = Prefix::Never;  // which stretches get a space in front, unless they have one
  std::vector<Split> splits;
};

struct Specials {
  std::optional<Token> bos;
  std::optional<Token> eos;
  std::vector<Token> ends;  // every token that ends a reply
  Frame single;
  Frame pair;
};

// A tokenizer as either kind of file describes it. The views point into the model's metadata or `storage`.
struct Definition {
  Algorithm algorithm = Algorithm::Pairs;
  Spelling spelling = Spelling::Plain;
  std::vector<std::string_view> tokens;
  std::vector<TokenKind> kinds;
  std::vector<double> scores;
  std::vector<MergeRule> merges;  // best first; without them, pairs join in the order of `scores`
  std::vector<AddedToken> added;

  Token unknown = kNoToken;
  bool fuses_unknown = true;         // a run of unknown characters is one token
  bool prefers_whole_words = false;  // a word that is a token needs no merges
  size_t longest_word = 100;         // in characters; to WordPiece a longer one is unknown
  bool adds_space_prefix = false;

  Pipeline pipeline;
  Specials specials;
  std::unique_ptr<std::pmr::monotonic_buffer_resource> storage;
};

Definition read_gguf_definition(const Metadata& metadata);
Definition read_checkpoint_definition(const std::filesystem::path& folder);

// Sets the splits and other habits that the value of tokenizer.ggml.pre stands for.
// Returns whether that family starts its texts with BOS when the file does not say.
bool apply_pre_tokenizer(std::string_view name, Definition& definition);
std::vector<std::string_view> pre_tokenizer_names();

// Adds the well-known end-of-turn markers to the ends, and makes each end that has a spelling of its own a
// control token, since files often type them wrongly.
void complete_end_tokens(Definition& definition);

}  // namespace hearth::tokenizer
