#include "cache/cache_memory.h"

#include <algorithm>
#include <cassert>

namespace hearth {
namespace {

template <class Term>
size_t sum_over_kinds(const Term& term) {
  return term(kFullPages) + term(kWindowPages) + term(kStatePages);
}

}  // namespace

CacheMemory::CacheMemory(const PerKind& page_bytes, size_t window, size_t capacity_bytes)
    : pools_{PagePool(page_bytes[kFullPages], capacity_bytes),
             PagePool(page_bytes[kWindowPages], capacity_bytes),
             PagePool(page_bytes[kStatePages], capacity_bytes)},
      window_(window),
      capacity_bytes_(capacity_bytes) {}

size_t CacheMemory::bytes(const PerKind& pages) const {
  return sum_over_kinds([&](size_t kind) { return pages[kind] * pools_[kind].page_bytes(); });
}

size_t CacheMemory::used_bytes() const {
  return sum_over_kinds([&](size_t kind) { return pools_[kind].used_bytes(); });
}

size_t CacheMemory::pinned_bytes() const {
  return sum_over_kinds([&](size_t kind) { return pools_[kind].pinned_bytes(); });
}

size_t CacheMemory::lacking_bytes(const PerKind& pages) const {
  return std::max(used_bytes() + bytes(pages), capacity_bytes_) - capacity_bytes_;
}

void CacheMemory::prepare(const PerKind& pages) {
  assert(lacking_bytes(pages) == 0);
  const auto resident_bytes = [&](size_t kind) { return pools_[kind].resident_bytes(pages[kind]); };
  // The free pages of one kind make way for another kind.
  for (size_t kind = 0; kind < kPageKinds; ++kind) {
    PagePool& pool = pools_[kind];
    while (sum_over_kinds(resident_bytes) > capacity_bytes_ &&
           resident_bytes(kind) > pool.used_bytes() + pages[kind] * pool.page_bytes()) {
      pool.shed();
    }
    pool.prepare(pages[kind]);
  }
}

}  // namespace hearth
