#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "base/token.h"

namespace hearth {

// An index of one sequence's own tokens, which finds an earlier place that looks like the end. Adding or
// dropping a token takes constant time.
class NgramMap {
 public:
  struct Match {
    size_t position = 0;     // of the token that followed
    size_t length = 0;       // tokens before it that equal the sequence's last ones
    bool contested = false;  // another place matches as well, and goes on differently
  };

  std::span<const Token> tokens() const { return tokens_; }

  // Drops the entries of tokens that are no longer there and indexes the new ones. Returns how many both
  // were.
  size_t update(std::span<const Token> tokens);
  void push(Token token);

  // The longest match. Among equals, the most frequent continuation wins, then the one of which most was
  // accepted before, then the latest. The map follows that match for as long as pushed tokens agree with it.
  std::optional<Match> find();

 private:
  static constexpr std::array<size_t, 3> kKeyLengths = {12, 4, 2};

  // Chains of the positions that follow the same key, the latest first. Position 0 ends a chain.
  struct Index {
    std::vector<uint32_t> latest;   // by slot
    std::vector<uint32_t> earlier;  // by position
  };

  uint32_t& latest(size_t key, size_t position);
  void index_from(size_t position);
  size_t match_length(size_t position) const;
  std::optional<Match> best_match(size_t key);

  std::vector<Token> tokens_;
  std::vector<uint64_t> hashes_ = {0};  // of each prefix, from which that of any range follows
  std::vector<uint8_t> accepted_;       // by position: tokens that agreed when it was last followed
  std::array<Index, kKeyLengths.size()> indexes_;
  int slot_bits_ = 0;
  std::optional<Match> followed_;
  size_t followed_from_ = 0;
};

}  // namespace hearth
