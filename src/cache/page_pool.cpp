#include "cache/page_pool.h"

#include <algorithm>
#include <cassert>

namespace hearth {

PagePool::PagePool(size_t page_bytes, size_t capacity_bytes)
    : page_bytes_(page_bytes), memory_(page_bytes == 0 ? 0 : capacity_bytes) {
  const size_t capacity = page_bytes == 0 ? 0 : capacity_bytes / page_bytes;
  counts_.reserve(capacity);
  warm_.reserve(capacity);
  cold_.reserve(capacity);
}

size_t PagePool::resident_bytes(size_t count) const {
  return used_bytes() + std::max(count, warm_.size()) * page_bytes_;
}

void PagePool::shed() {
  Reservation::release(warm_.back(), page_bytes_);
  cold_.push_back(warm_.back());
  warm_.pop_back();
}

void PagePool::prepare(size_t count) { memory_.commit(used_bytes() + count * page_bytes_); }

char* PagePool::take(Holder holder) {
  std::vector<char*>& free = warm_.empty() ? cold_ : warm_;
  if (free.empty()) {
    assert(counts_.size() < counts_.capacity());
    free.push_back(memory_.data() + counts_.size() * page_bytes_);
    counts_.emplace_back();
  }
  char* page = free.back();
  free.pop_back();
  hold(page, holder);
  return page;
}

void PagePool::hold(const char* page, Holder holder) {
  Counts& counts = counts_[index(page)];
  ++counts.holders;
  if (holder == Holder::User && counts.users++ == 0) ++pinned_;
}

void PagePool::release(char* page, Holder holder) {
  Counts& counts = counts_[index(page)];
  if (holder == Holder::User && --counts.users == 0) --pinned_;
  if (--counts.holders == 0) warm_.push_back(page);
}

}  // namespace hearth
