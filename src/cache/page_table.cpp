#include "cache/page_table.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "plan/step.h"

namespace hearth {

PageTable::PageTable(PagePool& pool, size_t positions) : pool_(pool) {
  pages_.reserve(divide_up(positions, kPagePositions));
}

size_t PageTable::first_position() const { return dropped_ * kPagePositions; }

size_t PageTable::missing_pages(size_t positions) const {
  return std::max(divide_up(positions, kPagePositions), pages_.size()) - pages_.size();
}

void PageTable::resize(size_t positions) {
  const size_t count = divide_up(positions, kPagePositions);
  while (pages_.size() < count) pages_.push_back(pool_.take());
  for (; pages_.size() > count; pages_.pop_back()) {
    if (pages_.back() != nullptr) pool_.give_back(pages_.back());
  }
  dropped_ = std::min(dropped_, count);
}

void PageTable::drop_before(size_t position) {
  while (dropped_ < position / kPagePositions) pool_.give_back(std::exchange(pages_[dropped_++], nullptr));
}

}  // namespace hearth
