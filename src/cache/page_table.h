#pragma once

#include <span>
#include <vector>

#include "cache/page_pool.h"

namespace hearth {

// A shared page that is about to be written, and the page that takes its place.
struct PageCopy {
  const char* from;
  char* to;
  size_t bytes;
};

// Holds the pages numbered first() to end() of one sequence. With a pool of empty pages it stays empty.
class PageTable {
 public:
  PageTable(PagePool& pool, Holder holder, size_t first = 0) : pool_(&pool), holder_(holder), base_(first) {}
  PageTable(PageTable&& other) noexcept;
  PageTable& operator=(PageTable&& other) noexcept;
  ~PageTable() { truncate(0); }

  void reserve(size_t pages) { pages_.reserve(pool_->page_bytes() == 0 ? 0 : pages); }

  size_t first() const { return base_ + dropped_; }
  size_t end() const { return base_ + pages_.size(); }
  std::span<char* const> held() const { return std::span(pages_).subspan(dropped_); }
  size_t page_bytes() const { return pool_->page_bytes(); }
  size_t bytes() const { return held().size() * page_bytes(); }
  // By number, with nulls before first(). Only for a table that began at 0.
  std::span<char* const> by_number() const { return pages_; }

  // Another hold on those of its pages that lie in this range.
  PageTable share(Holder holder, size_t from = 0, size_t to = SIZE_MAX) const;
  // Holds the pages of `other` that are numbered below `to`, in place of its own from other.first() on.
  void adopt(const PageTable& other, size_t to = SIZE_MAX);

  // The pages that make_writable() would take from the pool, which must be prepared for them.
  size_t missing_pages(size_t from, size_t to) const;
  // Grows to `to`. Of the range only page `from` may be there already, and it is replaced if it is shared.
  void make_writable(size_t from, size_t to, std::vector<PageCopy>& copies);

  void truncate(size_t to);
  void drop_before(size_t page);

 private:
  bool must_copy(size_t page) const { return page < end() && pool_->is_shared(pages_[page - base_]); }

  PagePool* pool_;
  Holder holder_;
  size_t base_;  // the number of pages_[0]
  std::vector<char*> pages_;
  size_t dropped_ = 0;  // nulls at the front
};

}  // namespace hearth
