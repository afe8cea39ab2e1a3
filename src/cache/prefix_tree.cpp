#include "cache/prefix_tree.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/hash.h"
#include "base/token_span.h"

namespace hearth {
namespace {

// Segments end at multiples of this, so that splitting a long node changes few of them.
constexpr size_t kSegmentPositions = 1024;

// The same wherever the tokens are cut.
uint64_t extend_hash(uint64_t hash, std::span<const Token> tokens) {
  for (const Token& token : tokens) hash = hash_bytes(bytes_of({&token, 1}), hash);
  return hash;
}

}  // namespace

PrefixTree::Path PrefixTree::follow(uint64_t scope, std::span<const Token> tokens) const {
  Path path;
  const auto root = roots_.find(scope);
  if (root == roots_.end()) return path;
  for (Node* node = root->second;;) {
    path.nodes.push_back(node);
    path.common += common_prefix(node->tokens, tokens.subspan(path.common));
    if (path.common < node->end() || path.common == tokens.size()) return path;
    const auto child = node->children.find(tokens[path.common]);
    if (child == node->children.end()) return path;
    node = child->second;
  }
}

PrefixTree::Match PrefixTree::resume(uint64_t scope, std::span<const Token> tokens, size_t most,
                                     Sequence& sequence) const {
  const auto [nodes, common] = follow(scope, tokens);
  Match match{.common = common, .resumed = std::min(common, most)};
  match.differs = !nodes.empty() && common < tokens.size() &&
                  (common < nodes.back()->end() || !nodes.back()->children.empty());
  const Checkpoint* checkpoint = nullptr;
  if (memory_.needs_checkpoints()) {
    const size_t limit = std::exchange(match.resumed, 0);
    for (const Node* node : nodes) {
      if (!node->checkpoint || node->end() > limit) continue;
      checkpoint = &*node->checkpoint;
      match.resumed = node->end();
    }
  }
  std::vector<const PageTable*> pages;
  for (const Node* node : nodes) {
    if (node->begin < match.resumed) pages.push_back(&node->pages);
  }
  sequence.resume(tokens.first(match.resumed), pages, checkpoint);
  return match;
}

void PrefixTree::store(uint64_t scope, const Sequence& sequence, std::span<const size_t> marks) {
  insert(scope, sequence.tokens(), sequence.pages(),
         memory_.needs_checkpoints() ? std::optional(sequence.checkpoint(Holder::Cache)) : std::nullopt,
         marks);
}

void PrefixTree::store(const Segment& segment) {
  insert(segment.scope, segment.tokens, segment.pages,
         segment.checkpoint ? std::optional(segment.checkpoint->share(Holder::Cache)) : std::nullopt, {});
}

void PrefixTree::insert(uint64_t scope, std::span<const Token> tokens, const PageTable& pages,
                        std::optional<Checkpoint> checkpoint, std::span<const size_t> marks) {
  const auto [nodes, common] = follow(scope, tokens);
  const bool has_pages = pages.page_bytes() == 0 ||
                         (pages.first() <= page_of(common) && pages.end() >= pages_for(tokens.size()));
  if (tokens.empty() || (common < tokens.size() && !has_pages)) return;

  Node* node = nodes.empty() ? add({nullptr, scope, 0, {}, pages.share(Holder::Cache, 0, 0)}) : nodes.back();
  if (common < node->end()) node = split(*node, common);
  if (common < tokens.size()) {
    const std::span<const Token> rest = tokens.subspan(common);
    Node* child = add({node,
                       scope,
                       common,
                       {rest.begin(), rest.end()},
                       pages.share(Holder::Cache, page_of(common), pages_for(tokens.size()))});
    // The child's first page serves its parents too, which frees their own copy of it.
    for (; node->parent != nullptr && pages_for(node->end()) > page_of(common); node = node->parent) {
      node->pages.adopt(child->pages, pages_for(node->end()));
    }
    node = child;
  }
  ++clock_;
  if (!node->checkpoint) node->checkpoint = std::move(checkpoint);
  node->checkpoint_used = clock_;
  for (; node != nullptr; node = node->parent) {
    node->used = clock_;
    if (std::ranges::binary_search(marks, node->end())) node->checkpoint_used = clock_;
  }
}

PrefixTree::Node* PrefixTree::add(Node node) {
  Node& added = nodes_.emplace_back(std::move(node));
  added.place = std::prev(nodes_.end());
  (added.parent == nullptr ? roots_[added.scope] : added.parent->children[added.tokens.front()]) = &added;
  return &added;
}

// Returns the new node, which takes the tokens before `position`.
PrefixTree::Node* PrefixTree::split(Node& node, size_t position) {
  const auto cut = node.tokens.begin() + static_cast<ptrdiff_t>(position - node.begin);
  Node* front = add({node.parent,
                     node.scope,
                     node.begin,
                     {node.tokens.begin(), cut},
                     node.pages.share(Holder::Cache, 0, pages_for(position))});
  node.tokens = std::vector(cut, node.tokens.end());
  node.pages = node.pages.share(Holder::Cache, page_of(position));
  node.begin = position;
  node.parent = front;
  front->children[node.tokens.front()] = &node;
  return front;
}

// Also removes the parents that are then of no use.
void PrefixTree::remove_leaf(Node* leaf) {
  do {
    Node* parent = leaf->parent;
    parent == nullptr ? roots_.erase(leaf->scope) : parent->children.erase(leaf->tokens.front());
    nodes_.erase(leaf->place);
    leaf = parent;
  } while (leaf != nullptr && leaf->children.empty() &&
           (leaf->parent == nullptr || (memory_.needs_checkpoints() && !leaf->checkpoint)));
}

bool PrefixTree::is_pinned(const Node& node) const {
  const auto pinned = [&](size_t kind, const PageTable& table) {
    // A sequence that goes on from a node has its own copy of the last page, so look at the one before too.
    const std::span<char* const> pages = table.held();
    return std::ranges::any_of(pages.last(std::min<size_t>(pages.size(), 2)),
                               [&](const char* page) { return memory_.pool(kind).is_pinned(page); });
  };
  return (node.children.empty() && pinned(kFullPages, node.pages)) ||
         (node.checkpoint && (pinned(kWindowPages, node.checkpoint->window_pages) ||
                              pinned(kStatePages, node.checkpoint->state)));
}

// A leaf, or a checkpoint that the latest request through it used, stands for all the tokens that this
// request was the last to use: a whole conversation, but of a side request only what it added. Any other
// checkpoint stands for the tokens since the one before it.
size_t PrefixTree::tokens_at_stake(const Node& node) const {
  const bool is_current = node.children.empty() || node.checkpoint_used == node.used;
  const Node* first = &node;
  while (first->parent != nullptr &&
         (is_current ? first->parent->used == node.used : !first->parent->checkpoint)) {
    first = first->parent;
  }
  return node.end() - first->begin;
}

bool PrefixTree::evict(size_t bytes, bool even_pinned) {
  Node* victim = nullptr;
  double worst = 0;
  for (Node& node : nodes_) {
    const bool is_leaf = node.children.empty();
    if ((!is_leaf && !node.checkpoint) || (!even_pinned && is_pinned(node))) continue;
    const auto age = static_cast<double>(clock_ + 1 - (is_leaf ? node.used : node.checkpoint_used));
    const double staleness = age / static_cast<double>(tokens_at_stake(node));
    if (staleness <= worst) continue;
    worst = staleness;
    victim = &node;
  }
  if (victim == nullptr) return false;
  if (!victim->children.empty()) {
    victim->checkpoint.reset();
    return true;
  }
  const size_t dropped =
      memory_.needs_checkpoints() ? SIZE_MAX : divide_up(bytes + 1, victim->pages.page_bytes());
  if (dropped >= victim->pages.held().size()) {
    remove_leaf(victim);
  } else {
    victim->pages.truncate(victim->pages.end() - dropped);
    victim->tokens.resize(victim->pages.end() * kPagePositions - victim->begin);
  }
  return true;
}

void PrefixTree::for_each_segment(const Visit& visit) const {
  std::vector<const Node*> order;
  for (const Node& node : nodes_) {
    if (node.parent != nullptr) order.push_back(&node);
  }
  std::ranges::sort(order, {}, [&](const Node* node) { return std::pair(clock_ - node->used, node->begin); });

  std::unordered_map<const Node*, uint64_t> hashes;  // of the tokens up to each one's end
  for (const Node* node : order) {
    const auto make = [&](size_t from, size_t to) {
      Segment segment{node->scope,
                      std::vector<Token>(node->end()),
                      node->pages.share(Holder::User, page_of(from), from < to ? pages_for(to) : 0),
                      {}};
      for (const Node* part = node; part != nullptr; part = part->parent) {
        std::ranges::copy(part->tokens, segment.tokens.data() + part->begin);
      }
      segment.tokens.resize(to);
      if (from == to) segment.checkpoint = node->checkpoint->share(Holder::User);
      return segment;
    };
    uint64_t& hash = hashes[node];
    hash = node->begin == 0 ? node->scope : hashes.at(node->parent);
    for (size_t from = node->begin, to = 0; from < node->end(); from = to) {
      to = std::min(node->end(), round_up(from + 1, kSegmentPositions));
      hash = extend_hash(hash, std::span(node->tokens).subspan(from - node->begin, to - from));
      const size_t bytes = (pages_for(to) - page_of(from)) * node->pages.page_bytes();
      if (bytes != 0 && !visit(hash + from + 1, bytes + to * sizeof(Token), [&] { return make(from, to); }))
        return;
    }
    const size_t end = node->end();
    if (node->checkpoint &&
        !visit(hash, node->checkpoint->bytes() + end * sizeof(Token), [&] { return make(end, end); })) {
      return;
    }
  }
}

}  // namespace hearth
