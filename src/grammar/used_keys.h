#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace hearth::grammar {

// Sets of words as tries that never change: adding a word makes a new root, which shares all that it can.
// Entry 0 is the empty set, and the end of a list.
class UsedKeys {
 public:
  struct Entry {
    char32_t character = 0;
    uint32_t first_child = 0;
    uint32_t next_sibling = 0;
    uint32_t words = 0;  // here and below
    uint32_t required_words = 0;
    bool ends_word = false;
  };

  const Entry& operator[](uint32_t index) const { return entries_[index]; }
  size_t size() const { return entries_.size(); }

  uint32_t child(uint32_t index, char32_t character) const {
    index = entries_[index].first_child;
    while (index != 0 && entries_[index].character != character) index = entries_[index].next_sibling;
    return index;
  }

  // `word` must be new to the set.
  uint32_t with(uint32_t root, std::u32string_view word, bool required) {
    const uint32_t new_root = copy(root);
    for (uint32_t parent = new_root;; word.remove_prefix(1)) {
      ++entries_[parent].words;
      entries_[parent].required_words += required ? 1 : 0;
      entries_[parent].ends_word |= word.empty();
      if (word.empty()) return new_root;
      // The changed child goes first, followed by copies of the siblings that came before it.
      const uint32_t old = child(parent, word[0]);
      uint32_t rest = old == 0 ? entries_[parent].first_child : entries_[old].next_sibling;
      for (uint32_t at = entries_[parent].first_child; old != 0 && at != old;
           at = entries_[at].next_sibling) {
        const uint32_t sibling = copy(at);
        entries_[sibling].next_sibling = rest;
        rest = sibling;
      }
      const uint32_t changed = copy(old);
      entries_[changed].character = word[0];
      entries_[changed].next_sibling = rest;
      entries_[parent].first_child = changed;
      parent = changed;
    }
  }

 private:
  uint32_t copy(uint32_t index) {
    entries_.push_back(entries_[index]);
    return entries_.size() - 1;
  }

  std::vector<Entry> entries_ = {Entry()};
};

}  // namespace hearth::grammar
