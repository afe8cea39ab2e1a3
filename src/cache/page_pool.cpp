#include "cache/page_pool.h"

#include <cassert>

namespace hearth {

PagePool::PagePool(size_t page_bytes, size_t capacity)
    : page_bytes_(page_bytes), capacity_(capacity), memory_(page_bytes * capacity) {
  free_.reserve(capacity);
}

void PagePool::prepare(size_t count) {
  assert(count <= available());
  if (count > free_.size()) memory_.commit((created_ + count - free_.size()) * page_bytes_);
}

char* PagePool::take() {
  if (free_.empty()) return memory_.data() + created_++ * page_bytes_;
  char* page = free_.back();
  free_.pop_back();
  return page;
}

}  // namespace hearth
