#include "tokenizer/token_finder.h"

#include <algorithm>

namespace hearth::tokenizer {

TokenFinder::TokenFinder(std::vector<Entry> entries) : nodes_(1), labels_(1, '\0') {
  std::erase_if(entries, [](const Entry& entry) { return entry.spelling.empty(); });
  std::ranges::stable_sort(entries, {}, &Entry::spelling);
  for (const Entry& entry : entries) rules_.push_back(entry.rules);

  // The entries that start with a node's bytes.
  struct Range {
    uint32_t first, last, depth;
  };
  std::vector<Range> ranges = {{0, static_cast<uint32_t>(entries.size()), 0}};
  for (size_t node = 0; node < nodes_.size(); ++node) {
    auto [first, last, depth] = ranges[node];
    while (first < last && entries[first].spelling.size() == depth) nodes_[node].rule = first++;
    nodes_[node].first_child = static_cast<uint32_t>(nodes_.size());
    while (first < last) {
      const char label = entries[first].spelling[depth];
      const uint32_t group = first;
      while (first < last && entries[first].spelling[depth] == label) ++first;
      if (node == 0) roots_[static_cast<uint8_t>(label)] = static_cast<uint32_t>(nodes_.size());
      ++nodes_[node].children;
      nodes_.emplace_back();
      labels_ += label;
      ranges.push_back({group, first, depth + 1});
    }
  }
}

size_t TokenFinder::next_start(std::string_view text, size_t at) const {
  if (nodes_[0].children == 1) return text.find(labels_[1], at);  // usually '<'
  while (at < text.size() && roots_[byte_at(text, at)] == 0) ++at;
  return at;
}

}  // namespace hearth::tokenizer
