#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/definition.h"

namespace hearth::tokenizer {

// Finds added tokens by their spellings, in one pass however many there are.
class TokenFinder {
 public:
  struct Entry {
    std::string spelling;
    AddedToken rules;
  };
  struct Found {
    size_t begin = 0;
    size_t end = 0;
    const AddedToken* rules = nullptr;  // null if nothing was found, and then `begin` is the end of the text
  };

  explicit TokenFinder(std::vector<Entry> entries);

  // The leftmost spelling from `at` on, and the longest there, for which `accept(found)` is true.
  template <class Accept>
  Found find(std::string_view text, size_t at, const Accept& accept) const {
    for (; !rules_.empty() && (at = next_start(text, at)) < text.size(); ++at) {
      Found longest;
      size_t end = at + 1;
      for (uint32_t node = roots_[byte_at(text, at)]; node != 0; node = child(node, text[end++])) {
        if (nodes_[node].rule != kNoRule) {
          const Found found{at, end, &rules_[nodes_[node].rule]};
          if (accept(found)) longest = found;
        }
        if (end == text.size()) break;
      }
      if (longest.rules != nullptr) return longest;
    }
    return {text.size(), text.size(), nullptr};
  }

 private:
  static constexpr uint32_t kNoRule = ~uint32_t{0};

  // A trie in breadth-first order, so that a node's children are neighbours. Node 0 is the root.
  struct Node {
    uint32_t first_child = 0;
    uint32_t children = 0;
    uint32_t rule = kNoRule;
  };

  size_t next_start(std::string_view text, size_t at) const;

  uint32_t child(uint32_t node, char byte) const {
    const uint32_t first = nodes_[node].first_child;
    for (uint32_t next = first; next < first + nodes_[node].children; ++next) {
      if (labels_[next] == byte) return next;
    }
    return 0;
  }

  std::vector<Node> nodes_;
  std::string labels_;  // the byte that leads to each node
  std::array<uint32_t, 256> roots_{};
  std::vector<AddedToken> rules_;
};

}  // namespace hearth::tokenizer
