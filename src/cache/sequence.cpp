#include "cache/sequence.h"

namespace hearth {

Sequence::Sequence(CacheMemory& memory, size_t positions)
    : window_(memory.window()),
      pages_(memory.pool(kFullPages), Holder::User),
      recent_{{memory.pool(kWindowPages), Holder::User}, {memory.pool(kStatePages), Holder::User}} {
  tokens_.reserve(positions);
  pages_.reserve(pages_for(positions));
  recent_.window_pages.reserve(pages_for(positions));
  recent_.state.reserve(1);
}

void Sequence::truncate(size_t length) {
  if (length >= tokens_.size()) return;
  if (recent_.state.bytes() != 0 || first_window_page(length, window_) < recent_.window_pages.first())
    length = 0;
  drop_drafts(length);
  recent_.state.truncate(0);
}

void Sequence::drop_drafts(size_t length) {
  tokens_.resize(length);
  pages_.truncate(pages_for(length));
  recent_.window_pages.truncate(pages_for(length));
}

Checkpoint Sequence::checkpoint(Holder holder) const {
  return {recent_.window_pages.share(holder, first_window_page(tokens_.size(), window_)),
          recent_.state.share(holder)};
}

void Sequence::resume(std::span<const Token> tokens, std::span<const PageTable* const> pages,
                      const Checkpoint* checkpoint) {
  truncate(0);
  tokens_.assign(tokens.begin(), tokens.end());
  for (const PageTable* part : pages) pages_.adopt(*part, pages_for(tokens.size()));
  if (checkpoint == nullptr) return;
  recent_.window_pages.adopt(checkpoint->window_pages);
  recent_.state.adopt(checkpoint->state);
}

void Sequence::fork(const Sequence& other) {
  resume(other.tokens_, std::array{&other.pages_}, &other.recent_);
}

PerKind Sequence::missing_pages(size_t count) const {
  const size_t from = page_of(tokens_.size());
  const size_t to = pages_for(tokens_.size() + count);
  return {pages_.missing_pages(from, to), recent_.window_pages.missing_pages(from, to),
          recent_.state.missing_pages(0, 1)};
}

Run Sequence::extend(std::span<const Token> tokens, std::vector<PageCopy>& copies) {
  const size_t from = page_of(tokens_.size());
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  pages_.make_writable(from, pages_for(tokens_.size()), copies);
  recent_.window_pages.make_writable(from, pages_for(tokens_.size()), copies);
  recent_.state.make_writable(0, 1, copies);
  return {.rows = tokens.size(),
          .pages = pages_.by_number(),
          .window_pages = recent_.window_pages.by_number(),
          .state = recent_.state.bytes() == 0 ? nullptr : recent_.state.held()[0]};
}

}  // namespace hearth
