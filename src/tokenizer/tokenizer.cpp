#include "tokenizer/tokenizer.h"

#include <algorithm>

#include "formats/model_files.h"
#include "tokenizer/token_finder.h"
#include "tokenizer/word_encoder.h"

namespace hearth {

using namespace tokenizer;  // NOLINT(google-build-using-namespace): this class is that namespace's front

namespace {

std::vector<TokenFinder::Entry> raw_spellings(const Definition& definition) {
  std::vector<TokenFinder::Entry> entries;
  entries.reserve(definition.added.size());
  for (const AddedToken& added : definition.added) {
    entries.push_back({std::string(definition.tokens[added.token]), added});
  }
  return entries;
}

// Control tokens are left out, so that no normalizer can make one.
std::vector<TokenFinder::Entry> normalized_spellings(const Definition& definition) {
  std::vector<TokenFinder::Entry> entries;
  NormalizerBuffers buffers;
  for (const AddedToken& added : definition.added) {
    if (!added.normalized || definition.kinds[added.token] == TokenKind::Control) continue;
    const std::string_view spelling = definition.tokens[added.token];
    entries.push_back({std::string(normalize(definition.pipeline.normalizer, spelling, buffers)), added});
  }
  return entries;
}

bool is_word_character(Character character) {
  return character.code == '_' || (class_of(character.code) & (kLetter | kMark | kNumber)) != 0;
}

bool stands_alone(std::string_view text, const TokenFinder::Found& found) {
  return (found.begin == 0 || !is_word_character(last_character(text.substr(0, found.begin)))) &&
         (found.end == text.size() || !is_word_character(character_at(text, found.end)));
}

// Calls `plain` for each stretch between added tokens and `added` for each token, until `added` returns
// false.
void cut_at_tokens(const TokenFinder& finder, std::string_view text, const auto& accept, const auto& plain,
                   const auto& added) {
  const auto fits = [&](const TokenFinder::Found& found) {
    return accept(found) && (!found.rules->whole_word || stands_alone(text, found));
  };
  for (size_t at = 0; at < text.size();) {
    const TokenFinder::Found found = finder.find(text, at, fits);
    std::string_view before = text.substr(at, found.begin - at);
    if (found.rules != nullptr && found.rules->strips_left) before = trim_end(before);
    if (!before.empty()) plain(before);
    if (found.rules == nullptr || !added(found.rules->token)) return;
    at = found.rules->strips_right ? text.size() - trim_start(text.substr(found.end)).size() : found.end;
  }
}

void append(std::vector<Token>& tokens, std::span<const Token> more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

}  // namespace

struct Tokenizer::Tables {
  explicit Tables(Definition definition)
      : vocabulary(definition),
        words(vocabulary, definition),
        raw_finder(raw_spellings(definition)),
        normalized_finder(normalized_spellings(definition)),
        pipeline(std::move(definition.pipeline)),
        specials(std::move(definition.specials)),
        adds_space_prefix(definition.adds_space_prefix),
        by_words(definition.algorithm == Algorithm::WordPiece) {}

  bool has(Token token) const { return token >= 0 && static_cast<size_t>(token) < vocabulary.size(); }

  // The added tokens that `markers` are made of, other than white space.
  std::vector<Token> marker_tokens(std::span<const std::string> markers) const {
    std::vector<Token> tokens;
    const auto any = [](const TokenFinder::Found& /*found*/) { return true; };
    for (const std::string& marker : markers) {
      for (auto found = raw_finder.find(marker, 0, any); found.rules != nullptr;
           found = raw_finder.find(marker, found.end, any)) {
        if (!trim_start(vocabulary.piece(found.rules->token)).empty()) tokens.push_back(found.rules->token);
      }
    }
    return tokens;
  }

  Vocabulary vocabulary;
  WordTables words;
  TokenFinder raw_finder;
  TokenFinder normalized_finder;
  Pipeline pipeline;
  Specials specials;
  bool adds_space_prefix;
  bool by_words;  // the spaces between words are implied, so decoding keeps all but the first
};

// One text on its way to tokens.
class Tokenizer::Encoding {
 public:
  Encoding(const Tables& tables, std::string_view text, const EncodeOptions& options,
           std::vector<Token>& tokens)
      : tables_(tables),
        text_(text),
        parses_controls_(options.parse_special),
        tokens_(tokens),
        words_(tables.words, tables.pipeline.splits, text.size(), options.most_tokens, tokens) {
    tokens.reserve(tokens.size() + std::min(text.size() / 3, options.most_tokens) + 8);
  }

  void run(std::span<const MarkedText::Span> request = {}, std::span<const std::string> markers = {}) {
    markers_ = tables_.marker_tokens(markers);
    const auto accept = [&](const TokenFinder::Found& found) {
      const Token token = found.rules->token;
      const bool control = tables_.vocabulary.kind(token) == TokenKind::Control;
      if (!control && !is_marker(token)) return !found.rules->normalized;
      // Candidates come from left to right, so each span is passed once.
      while (!request.empty() && request.front().end <= found.begin) request = request.subspan(1);
      return (parses_controls_ || !control) && (request.empty() || request.front().begin >= found.end);
    };
    cut_at_tokens(
        tables_.raw_finder, text_, accept, [&](std::string_view plain) { encode_raw(plain); },
        [&](Token token) { return add(token); });
  }

 private:
  bool is_marker(Token token) const { return std::ranges::find(markers_, token) != markers_.end(); }

  bool add(Token token) {
    tokens_.push_back(token);
    return !words_.over();
  }

  void encode_raw(std::string_view raw) {
    const std::string_view text = normalize(tables_.pipeline.normalizer, raw, normalized_);
    cut_at_tokens(
        tables_.normalized_finder, text,
        [&](const TokenFinder::Found& found) { return !is_marker(found.rules->token); },
        [&](std::string_view plain) {
          encode_normalized(plain, raw.data() == text_.data() && plain.data() == text.data());
        },
        [&](Token token) { return add(token); });
  }

  void encode_normalized(std::string_view text, bool is_first) {
    const Pipeline& pipeline = tables_.pipeline;
    text = normalize(pipeline.spacing, text, spaced_);
    const bool prefixed = pipeline.prefix == Pipeline::Prefix::Always ||
                          (pipeline.prefix == Pipeline::Prefix::First && is_first);
    if (prefixed && !text.empty() && text[0] != ' ') text = prefixed_.assign(" ").append(text);
    words_.encode(text);
  }

  const Tables& tables_;
  std::string_view text_;
  bool parses_controls_;
  std::vector<Token>& tokens_;
  WordEncoder words_;
  std::vector<Token> markers_;
  NormalizerBuffers normalized_;
  NormalizerBuffers spaced_;
  std::string prefixed_;
};

Tokenizer::Tokenizer(const ModelFiles& files)
    : tables_(std::make_shared<const Tables>(files.is_checkpoint ? read_checkpoint_definition(files.path)
                                                                 : read_gguf_definition(files.metadata))) {}

std::vector<Token> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  const Frame& frame = tables_->specials.single;
  std::vector<Token> tokens;
  if (options.add_special) tokens = frame.before;
  Encoding(*tables_, text, options, tokens).run();
  if (options.add_special) append(tokens, frame.after);
  return tokens;
}

std::vector<Token> Tokenizer::encode(const MarkedText& prompt, std::span<const std::string> markers,
                                     const EncodeOptions& options) const {
  const Frame& frame = tables_->specials.single;
  std::vector<Token> tokens;
  Encoding(*tables_, prompt.text, options, tokens).run(prompt.request, markers);
  if (!options.add_special) return tokens;
  if (tokens.empty() || frame.before.empty() || tokens.front() != frame.before.front()) {
    tokens.insert(tokens.begin(), frame.before.begin(), frame.before.end());
  }
  append(tokens, frame.after);
  return tokens;
}

TokenPair Tokenizer::encode_pair(std::string_view first, std::string_view second) const {
  const Frame& frame = tables_->specials.pair;
  TokenPair pair{frame.before, {}};
  Encoding(*tables_, first, {.parse_special = false}, pair.tokens).run();
  pair.segments.resize(pair.tokens.size() + frame.between_in_first, 0);
  append(pair.tokens, frame.between);
  Encoding(*tables_, second, {.parse_special = false}, pair.tokens).run();
  append(pair.tokens, frame.after);
  pair.segments.resize(pair.tokens.size(), frame.second_segment);
  return pair;
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  const bool prefixes_once = tables_->by_words || tables_->pipeline.prefix == Pipeline::Prefix::First;
  std::string text;
  bool has_prefix = adds_space_prefix();
  for (const Token token : tokens) {
    if (!tables_->has(token)) continue;
    const TokenKind kind = tables_->vocabulary.kind(token);
    const bool added = kind == TokenKind::Added || kind == TokenKind::Control;
    const bool is_opening_bos = text.empty() && token == bos();
    const std::string_view bytes = piece(token);
    text += bytes.substr(has_prefix && !added && bytes.starts_with(' ') ? 1 : 0);
    has_prefix = adds_space_prefix() && added && (!prefixes_once || is_opening_bos);
  }
  return text;
}

size_t Tokenizer::size() const { return tables_->vocabulary.size(); }

std::string_view Tokenizer::piece(Token token) const {
  return tables_->has(token) ? tables_->vocabulary.piece(token) : "";
}

bool Tokenizer::is_control(Token token) const {
  return tables_->has(token) && tables_->vocabulary.kind(token) == TokenKind::Control;
}

bool Tokenizer::is_end_of_generation(Token token) const {
  return std::ranges::binary_search(tables_->specials.ends, token);
}

std::optional<Token> Tokenizer::find(std::string_view spelling) const {
  const auto whole = [&](const TokenFinder::Found& found) {
    return found.end - found.begin == spelling.size();
  };
  if (const auto found = tables_->raw_finder.find(spelling, 0, whole); found.rules != nullptr) {
    return found.rules->token;
  }
  Token token = tables_->vocabulary.find(Key(spelling));
  if (token == kNoToken && spelling.size() == 1) token = tables_->vocabulary.fallback(byte_at(spelling, 0));
  return token == kNoToken ? std::nullopt : std::optional(token);
}

std::optional<Token> Tokenizer::bos() const { return tables_->specials.bos; }
std::optional<Token> Tokenizer::eos() const { return tables_->specials.eos; }
bool Tokenizer::adds_bos() const { return !tables_->specials.single.before.empty(); }
bool Tokenizer::adds_space_prefix() const { return tables_->adds_space_prefix; }

}  // namespace hearth
