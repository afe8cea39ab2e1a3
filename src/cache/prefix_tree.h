#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>

#include "cache/sequence.h"

namespace hearth {

// A part of the tree that is stored as one file: some pages, or one checkpoint. It pins what it holds.
struct Segment {
  uint64_t scope = 0;
  std::vector<Token> tokens;  // from the start of the sequence to the segment's end
  PageTable pages;
  std::optional<Checkpoint> checkpoint;
};

// What sequences have computed, by their tokens. Nothing passes between scopes.
class PrefixTree {
 public:
  struct Match {
    size_t common = 0;     // tokens that the tree knows
    size_t resumed = 0;    // of those, the ones that need not be computed again
    bool differs = false;  // the tree goes on after the common ones, with other tokens
  };

  explicit PrefixTree(CacheMemory& memory) : memory_(memory) {}

  // Starts `sequence` as far into `tokens` as the tree allows, up to `most` of them.
  Match resume(uint64_t scope, std::span<const Token> tokens, size_t most, Sequence& sequence) const;

  // Shares the sequence's pages, with a checkpoint at its end. Earlier checkpoints at the rising positions in
  // `marks` count as used, like the new one.
  void store(uint64_t scope, const Sequence& sequence, std::span<const size_t> marks = {});
  // Does nothing if the tree lacks the pages before the segment's.
  void store(const Segment& segment);

  // Drops what is least worth keeping: about `bytes` of one branch, or one checkpoint. What a user pins frees
  // no memory, and goes only if `even_pinned`. Returns false if there is nothing to drop.
  bool evict(size_t bytes, bool even_pinned);

  // Changes whenever something is stored.
  uint64_t clock() const { return clock_; }
  size_t nodes() const { return nodes_.size(); }

  // Lists segments, the most recently used first but each after those that it builds on, until `visit`
  // returns false. The key is a hash of the segment's scope, tokens and range.
  using Visit = std::function<bool(uint64_t key, size_t bytes, const std::function<Segment()>& make)>;
  void for_each_segment(const Visit& visit) const;

 private:
  // An edge of tokens. Its pages are right for every position up to its end, those before its begin included.
  struct Node {
    Node* parent;  // null for the empty root of a scope
    uint64_t scope;
    size_t begin;
    std::vector<Token> tokens;
    PageTable pages;
    std::optional<Checkpoint> checkpoint = {};  // at its end
    std::map<Token, Node*> children = {};
    uint64_t used = 0;  // by the clock; never later than its parent
    uint64_t checkpoint_used = 0;
    std::list<Node>::iterator place = {};

    size_t end() const { return begin + tokens.size(); }
  };

  // The nodes that `tokens` lead through, from the root. They may leave the last before its end.
  struct Path {
    std::vector<Node*> nodes;
    size_t common = 0;
  };

  Path follow(uint64_t scope, std::span<const Token> tokens) const;
  void insert(uint64_t scope, std::span<const Token> tokens, const PageTable& pages,
              std::optional<Checkpoint> checkpoint, std::span<const size_t> marks);
  Node* add(Node node);
  Node* split(Node& node, size_t position);
  void remove_leaf(Node* leaf);
  bool is_pinned(const Node& node) const;
  size_t tokens_at_stake(const Node& node) const;

  CacheMemory& memory_;
  std::list<Node> nodes_;
  std::map<uint64_t, Node*> roots_;
  uint64_t clock_ = 0;
};

}  // namespace hearth
