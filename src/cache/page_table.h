#pragma once

#include <span>
#include <vector>

#include "cache/page_pool.h"

namespace hearth {

// The pages that hold a range of one sequence's positions.
class PageTable {
 public:
  // Room for `positions` is reserved, so that growing that far does not allocate.
  PageTable(PagePool& pool, size_t positions);
  PageTable(const PageTable&) = delete;
  PageTable& operator=(const PageTable&) = delete;
  ~PageTable() { resize(0); }

  std::span<char* const> pages() const { return pages_; }
  size_t first_position() const;

  // Pages that resize(positions) would take from the pool, which must be prepared for them.
  size_t missing_pages(size_t positions) const;
  void resize(size_t positions);

  // Gives back the pages that lie wholly before `position`.
  void drop_before(size_t position);

 private:
  PagePool& pool_;
  std::vector<char*> pages_;
  size_t dropped_ = 0;
};

}  // namespace hearth
