#include "cache/page_table.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace hearth {

PageTable::PageTable(PageTable&& other) noexcept : PageTable(*other.pool_, other.holder_) {
  *this = std::move(other);
}

PageTable& PageTable::operator=(PageTable&& other) noexcept {
  truncate(0);
  pool_ = other.pool_;
  holder_ = other.holder_;
  base_ = other.base_;
  pages_.swap(other.pages_);
  dropped_ = std::exchange(other.dropped_, 0);
  return *this;
}

PageTable PageTable::share(Holder holder, size_t from, size_t to) const {
  PageTable part(*pool_, holder, std::max(from, first()));
  for (size_t number = part.base_; number < std::min(to, end()); ++number) {
    pool_->hold(part.pages_.emplace_back(pages_[number - base_]), holder);
  }
  return part;
}

void PageTable::adopt(const PageTable& other, size_t to) {
  if (other.first() >= std::min(to, other.end())) return;
  assert(other.first() >= base_);
  truncate(other.first());
  if (end() < other.first()) {
    assert(held().empty());
    dropped_ = other.first() - base_;
    pages_.resize(dropped_);
  }
  for (char* page : other.held().first(std::min(to, other.end()) - other.first())) {
    pool_->hold(pages_.emplace_back(page), holder_);
  }
}

size_t PageTable::missing_pages(size_t from, size_t to) const {
  return page_bytes() == 0 ? 0 : std::max(to, end()) - end() + (must_copy(from) ? 1 : 0);
}

void PageTable::make_writable(size_t from, size_t to, std::vector<PageCopy>& copies) {
  if (page_bytes() == 0) return;
  if (must_copy(from)) {
    char* shared = std::exchange(pages_[from - base_], pool_->take(holder_));
    copies.push_back({shared, pages_[from - base_], page_bytes()});
    pool_->release(shared, holder_);
  }
  while (end() < to) pages_.push_back(pool_->take(holder_));
}

void PageTable::truncate(size_t to) {
  for (; !pages_.empty() && end() > to; pages_.pop_back()) {
    if (pages_.back() != nullptr) pool_->release(pages_.back(), holder_);
  }
  dropped_ = std::min(dropped_, pages_.size());
}

void PageTable::drop_before(size_t page) {
  while (first() < std::min(page, end())) pool_->release(std::exchange(pages_[dropped_++], nullptr), holder_);
}

}  // namespace hearth
