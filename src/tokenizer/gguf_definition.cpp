#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "tokenizer/definition.h"

namespace hearth::tokenizer {
namespace {

std::string key(std::string_view name) { return fmt::format("tokenizer.ggml.{}", name); }

// Files number the kinds as SentencePiece does.
TokenKind kind_from_id(int64_t id) {
  switch (id) {
    case 2:  // the unknown token
    case 3:
      return TokenKind::Control;
    case 4:
      return TokenKind::Added;
    case 5:
      return TokenKind::Unused;
    case 6:
      return TokenKind::Byte;
    default:
      return TokenKind::Ordinary;
  }
}

class Reader {
 public:
  explicit Reader(const Metadata& metadata) : metadata_(metadata) {}

  Definition read() && {
    read_tokens();
    const std::string_view model = metadata_.text(key("model"));
    if (model == "gpt2" || model == "gemma4" || model == "whitespace") {
      read_merging(model == "gemma4" ? model : metadata_.text(key("pre"), ""));
    } else if (model == "llama") {
      read_sentencepiece();
    } else if (model == "t5") {
      read_unigram();
    } else if (model == "bert") {
      read_wordpiece();
    } else {
      fail("tokenizer.ggml.model is '{:.100}'; supported are gpt2, llama, gemma4, bert, t5 and whitespace",
           model);
    }
    if (result_.spelling == Spelling::SpaceMarks && result_.algorithm != Algorithm::WordPiece) {
      result_.pipeline.spacing.push_back(rewrites::replace(std::string(kSpaceMark), " "));
    }
    read_specials();
    read_added();
    return std::move(result_);
  }

 private:
  void check_length(std::string_view name, size_t length) const {
    if (length >= result_.tokens.size()) return;
    fail("{} has {} values for {} tokens; the file is damaged", key(name), length, result_.tokens.size());
  }

  void read_tokens() {
    if (!metadata_.has(key("tokens")))
      fail("the model has no vocabulary: it lacks the key {}", key("tokens"));
    const size_t count = metadata_.values().at(key("tokens")).count;
    if (count == 0 || count > limits::kVocabulary) {
      fail("the vocabulary has {} tokens; it must have 1 to {}", count, limits::kVocabulary);
    }
    result_.tokens = metadata_.texts(key("tokens"));
    result_.kinds.resize(count, TokenKind::Ordinary);
    if (metadata_.has(key("token_type"))) {
      const std::vector<int64_t> ids = metadata_.integers(key("token_type"));
      check_length("token_type", ids.size());
      std::transform(ids.begin(), ids.begin() + std::ssize(result_.kinds), result_.kinds.begin(),
                     kind_from_id);
    }
    if (metadata_.has(key("scores"))) {
      const std::vector<float> scores = metadata_.reals(key("scores"));
      check_length("scores", scores.size());
      result_.scores.assign(scores.begin(), scores.end());
    }
  }

  // `usual` is the id that old files leave unsaid.
  std::optional<Token> id(std::string_view name, Token usual = kNoToken) const {
    const std::string id_key = key(fmt::format("{}_token_id", name));
    const int64_t value = metadata_.integer(id_key, usual);
    if (value >= 0 && value < std::ssize(result_.tokens)) return static_cast<Token>(value);
    const bool means_none = static_cast<Token>(value) == kNoToken || !metadata_.has(id_key);
    if (means_none) return std::nullopt;
    fail("{} is {}, but the vocabulary has only {} tokens", id_key, value, result_.tokens.size());
  }

  void read_merging(std::string_view pre) {
    if (pre.empty()) {
      log_warning("the model does not name its pre-tokenizer, which may harm its replies; get a newer GGUF");
    }
    adds_bos_ = apply_pre_tokenizer(pre.empty() ? "default" : pre, result_);
    if (result_.spelling != Spelling::ByteLevel) result_.unknown = id("unknown").value_or(kNoToken);
    if (metadata_.flag(key("normalizer.lowercase"), false)) {
      result_.pipeline.normalizer.push_back(rewrites::lowercase());
    }
    result_.adds_space_prefix = metadata_.flag(key("add_space_prefix"), false);
    if (result_.adds_space_prefix) result_.pipeline.prefix = Pipeline::Prefix::Always;
    result_.scores.clear();
    if (pre == "kimi-k2" && !metadata_.has(key("merges"))) {
      // A tiktoken vocabulary needs no rules: the lower id joins first.
      for (size_t token = 0; token < result_.tokens.size(); ++token) {
        result_.scores.push_back(-static_cast<double>(token));
      }
      return;
    }
    const std::vector<std::string_view> lines = metadata_.texts(key("merges"));
    result_.merges.resize(lines.size());
    std::ranges::transform(lines, result_.merges.begin(), MergeRule::from_line);
  }

  void read_sentencepiece() {
    result_.spelling = Spelling::SpaceMarks;
    result_.scores.resize(result_.tokens.size());
    result_.unknown = id("unknown", 0).value_or(kNoToken);
    result_.adds_space_prefix = metadata_.flag(key("add_space_prefix"), true);
    if (result_.adds_space_prefix) result_.pipeline.normalizer.push_back(rewrites::prepend(" "));
    usual_bos_ = 1;
    usual_eos_ = 2;
    adds_bos_ = true;
  }

  void read_unigram() {
    Pipeline& pipeline = result_.pipeline;
    result_.algorithm = Algorithm::Unigram;
    result_.spelling = Spelling::SpaceMarks;
    check_length("scores", result_.scores.size());
    result_.unknown = id("unknown", 2).value_or(kNoToken);
    if (metadata_.has(key("precompiled_charsmap"))) {
      pipeline.normalizer.push_back(rewrites::character_map(metadata_.bytes(key("precompiled_charsmap"))));
    }
    result_.adds_space_prefix = metadata_.flag(key("add_space_prefix"), true);
    if (result_.adds_space_prefix) pipeline.prefix = Pipeline::Prefix::Always;
    if (metadata_.flag(key("remove_extra_whitespaces"), false)) {
      pipeline.spacing.push_back(rewrites::space_each_word());
      if (!result_.adds_space_prefix) pipeline.spacing.push_back(rewrites::trim(true, false));
    }
    pipeline.splits.emplace_back(" ", Split::Mode::JoinNext);
    usual_eos_ = 1;
    adds_eos_ = true;
  }

  void read_wordpiece() {
    result_.algorithm = Algorithm::WordPiece;
    result_.spelling = Spelling::SpaceMarks;
    result_.unknown = id("unknown", 100).value_or(kNoToken);
    result_.adds_space_prefix = true;
    const bool lowercase = metadata_.flag(key("normalizer.lowercase"), true);
    const bool strip_accents = metadata_.flag(key("normalizer.strip_accents"), lowercase);
    add_bert_rewrites(result_.pipeline.normalizer, {.strip_accents = strip_accents, .lowercase = lowercase});
    result_.pipeline.splits.emplace_back(patterns::kBertWords, Split::Mode::DropGaps);
    usual_bos_ = id("cls", 101).value_or(kNoToken);
  }

  void read_specials() {
    Specials& specials = result_.specials;
    const bool is_bert = result_.algorithm == Algorithm::WordPiece;
    const std::optional<Token> separator = id("seperator", is_bert ? 102 : kNoToken);  // as files spell it
    specials.bos = id("bos", usual_bos_);
    specials.eos = id("eos", is_bert ? separator.value_or(kNoToken) : usual_eos_);
    for (const std::string_view name : {"eot", "eom", "fim_pad", "fim_rep", "fim_sep"}) {
      if (const auto token = id(name)) specials.ends.push_back(*token);
    }

    // Early Gemma 4 files wrongly say that they need no BOS.
    const bool always_bos = is_bert || metadata_.text(key("model")) == "gemma4";
    if (specials.bos && (always_bos || metadata_.flag(key("add_bos_token"), adds_bos_))) {
      specials.single.before = {*specials.bos};
    }
    const std::optional<Token> last = is_bert ? separator : specials.eos;
    if (last && (is_bert || metadata_.flag(key("add_eos_token"), adds_eos_))) specials.single.after = {*last};

    Frame& pair = specials.pair = specials.single;
    pair.between = pair.after;
    pair.between_in_first = pair.between.size();
    pair.second_segment = is_bert ? 1 : 0;
    if (!is_bert && separator && metadata_.flag(key("add_sep_token"), false))
      pair.between.push_back(*separator);
  }

  // GGUF has no place for the strip rules, so those of the known tokenizers are restored here.
  void read_added() {
    const auto has_token = [&](std::string_view spelling) {
      return std::ranges::find(result_.tokens, spelling) != result_.tokens.end();
    };
    const bool is_phi3 = metadata_.text(key("model")) == "llama" && has_token("<|placeholder1|>");
    const bool is_encoder =
        !result_.specials.single.after.empty() && result_.algorithm != Algorithm::WordPiece;
    for (Token token = 0; token < std::ssize(result_.tokens); ++token) {
      const std::string_view spelling = result_.tokens[token];
      TokenKind& kind = result_.kinds[token];
      if (kind != TokenKind::Added && kind != TokenKind::Control) continue;
      if (spelling == fmt::format("[PAD{}]", token)) {  // a converter's filler, whatever kind it was given
        kind = TokenKind::Unused;
        continue;
      }
      const bool keeps_space = spelling == "<unk>" || spelling == "<s>" || spelling == "<|endoftext|>";
      result_.added.push_back({.token = token,
                               .strips_left = is_encoder && (spelling == "<mask>" || spelling == "[MASK]"),
                               .strips_right = is_phi3 && !keeps_space});
    }
    complete_end_tokens(result_);
  }

  const Metadata& metadata_;
  Definition result_;
  Token usual_bos_ = kNoToken;
  Token usual_eos_ = kNoToken;
  bool adds_bos_ = false;
  bool adds_eos_ = false;
};

}  // namespace

Definition read_gguf_definition(const Metadata& metadata) { return Reader(metadata).read(); }

}  // namespace hearth::tokenizer
