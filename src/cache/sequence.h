#pragma once

#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "base/token.h"
#include "cache/cache_memory.h"
#include "cache/page_table.h"
#include "plan/step.h"

namespace hearth {

// The number of the page that holds a position, and the pages that hold all positions before it.
constexpr size_t page_of(size_t position) { return position / kPagePositions; }
constexpr size_t pages_for(size_t positions) { return divide_up(positions, kPagePositions); }
// The first page that a token at `position` sees through a window.
constexpr size_t first_window_page(size_t position, size_t window) {
  return page_of(position + 1 > window ? position + 1 - window : 0);
}

// What layers with a window and recurrent layers need in order to go on from one position.
struct Checkpoint {
  PageTable window_pages;
  PageTable state;

  Checkpoint share(Holder holder) const { return {window_pages.share(holder), state.share(holder)}; }
  size_t bytes() const { return window_pages.bytes() + state.bytes(); }
};

// The tokens that the engine has read for one stream, and their place in the cache. It copies a page that it
// shares before it writes there.
class Sequence {
 public:
  // Room for `positions` is reserved, so that growing that far does not allocate.
  Sequence(CacheMemory& memory, size_t positions);

  std::span<const Token> tokens() const { return tokens_; }
  const PageTable& pages() const { return pages_; }
  size_t bytes() const { return pages_.bytes() + recent_.bytes(); }

  // Forgets all but the first `length` tokens, or more where the cache cannot go back to that point:
  // see tokens() afterwards.
  void truncate(size_t length);
  // The same for tokens that have not reached the recurrent state, and are all from the last step.
  void drop_drafts(size_t length);

  // Becomes a copy that shares the other's pages.
  void fork(const Sequence& other);

  Checkpoint checkpoint(Holder holder) const;
  // Starts again after `tokens`. The checkpoint, taken there, may be null if the model needs none.
  void resume(std::span<const Token> tokens, std::span<const PageTable* const> pages,
              const Checkpoint* checkpoint);

  // The pages that extend() takes, for which the memory must be prepared.
  PerKind missing_pages(size_t count) const;
  // Makes room for tokens. The caller does the copies, and then computes what is new.
  Run extend(std::span<const Token> tokens, std::vector<PageCopy>& copies);

  // Gives back the window pages that no later token sees.
  void slide_window() { recent_.window_pages.drop_before(first_window_page(tokens_.size(), window_)); }

 private:
  size_t window_;  // 0 if no layer has one
  std::vector<Token> tokens_;
  PageTable pages_;
  Checkpoint recent_;
};

}  // namespace hearth
