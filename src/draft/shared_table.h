#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/token.h"

namespace hearth {

// What followed each run of tokens in earlier replies. Its size is fixed: a new entry replaces an old one.
// Every key includes a scope, so one scope's entries are never found from another.
class SharedTable {
 public:
  static constexpr size_t kLongestKey = 12;

  struct Guess {
    Token token;
    size_t length;  // of the key that gave it
  };

  void learn(uint64_t scope, std::span<const Token> reply);
  std::optional<Guess> find(uint64_t scope, std::span<const Token> before) const;

 private:
  struct Entry {
    uint32_t check = 0;  // more bits of the key's hash; never 0 in a used entry
    Token next = 0;
  };

  std::vector<Entry> entries_;  // empty until there is something to learn
};

}  // namespace hearth
