#pragma once

#include <deque>
#include <mutex>

#include "grammar/matcher.h"
#include "service/reply_grammar.h"
#include "tokenizer/tokenizer.h"

namespace hearth {

// Keeps one reply within its grammar. It turns the matcher off for free text and on again after it.
class Guide {
 public:
  Guide(std::shared_ptr<const ReplyGrammar> rules, std::shared_ptr<const grammar::TokenTrie> trie,
        std::vector<Token> end_tokens, bool in_reasoning);

  bool is_binding() const { return matcher_.has_value(); }
  bool is_complete() const { return matcher_ && matcher_->is_complete(); }

  // Bans the tokens that may not come next.
  void mask(std::span<float> logits);
  // Whether mask() has left the token. One is drawn all the same if biases ban those that it left.
  bool allows(Token token);
  // `in_reasoning` is what the parser says after the token.
  void take(Token token, bool in_reasoning);
  // A spelling of the text that has to come next.
  std::span<const Token> forced(const Tokenizer& tokenizer);

 private:
  grammar::Matcher matcher_after_trigger(std::string_view rest) const;
  void ban_bad_crossings(std::span<float> logits) const;
  bool awaits_trigger() const { return !matcher_ && (rules_->binds_turn || !in_reasoning_); }

  std::shared_ptr<const ReplyGrammar> rules_;
  std::shared_ptr<const grammar::TokenTrie> trie_;
  std::vector<Token> end_tokens_;
  std::optional<grammar::Matcher> matcher_;
  bool in_reasoning_;
  std::string tail_;  // of the free text: the longest end that starts the trigger
  std::vector<Token> forced_;
};

// Makes a model's guides, and keeps the latest grammars. Any thread may call it.
class Guides {
 public:
  // A guide at the start of the reply, to be copied for each choice. Null if the reply is free.
  std::shared_ptr<const Guide> make(const Request& request, const ReplyContext& context,
                                    const Tokenizer& tokenizer, size_t vocabulary,
                                    const std::vector<Token>& end_tokens);

 private:
  struct Entry {
    std::shared_ptr<const ReplyFormat> format;
    std::string key;
    std::shared_ptr<const ReplyGrammar> rules;
  };

  std::mutex mutex_;
  std::shared_ptr<const grammar::TokenTrie> trie_;  // made at first use
  std::deque<Entry> entries_;                       // the latest first
};

}  // namespace hearth
