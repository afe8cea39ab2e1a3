#pragma once

#include <string>
#include <unordered_map>

#include "grammar/machine.h"
#include "grammar/token_trie.h"

namespace hearth::grammar {

// Follows one reply through a grammar. Whatever it allows can be completed. The grammar and the trie must
// outlive it.
class Matcher {
 public:
  Matcher(const Grammar& grammar, const TokenTrie& tokens) : Matcher(grammar, tokens, grammar.root, {}) {}
  // Starts at another Sequence of the grammar, after the text `prefix`.
  Matcher(const Grammar& grammar, const TokenTrie& tokens, NodeId start, std::string prefix);

  // The tokens that may come next, valid until the next call. Ending the reply is up to is_complete().
  const TokenMask& mask();
  // Returns false, and changes nothing, if the token may not come next.
  bool accept(Token token);
  // Takes back the latest `count` tokens.
  void roll_back(size_t count);

  // False only after a prefix that does not fit.
  bool is_alive() const { return state() != kDead; }
  bool is_complete() const { return machine_.is_complete(state()); }
  // The bytes that have to come next, up to `most` of them.
  std::string forced_text(size_t most);

 private:
  struct Step {
    Token token;
    State state;       // after it
    size_t text_size;  // likewise
  };

  State state() const { return steps_.back().state; }
  void read_prefix();
  size_t row_of(State state);
  State follow(State state, size_t row, uint8_t byte);
  void walk(State from, std::span<const TokenTrie::Branch> branches, TokenMask& mask);
  void limit_memory();

  const Grammar* grammar_;
  const TokenTrie* tokens_;
  NodeId start_;
  Machine machine_;
  std::vector<Step> steps_;
  std::string text_;

  // What looking ahead has found: 256 successors for each state that it went on from, and whole masks.
  std::vector<State> successors_;
  std::vector<uint32_t> rows_;
  std::unordered_map<State, TokenMask> masks_;
  size_t kept_size_ = 0;  // of the machine, when it last held nothing from looking ahead
};

// Where a text first leaves the grammar: at one of its bytes, or at its size if it ends too soon. Unset if it
// matches.
std::optional<size_t> find_mismatch(const Grammar& grammar, std::string_view text);

}  // namespace hearth::grammar
