#pragma once

#include <cstddef>
#include <vector>

#include "base/reservation.h"

namespace hearth {

// Equal pages of cache. Memory is committed as pages are first used, and freed pages are used again first.
class PagePool {
 public:
  PagePool(size_t page_bytes, size_t capacity);

  size_t available() const { return capacity_ - created_ + free_.size(); }

  // Commits memory so that the next `count` calls of take() cannot fail. That many must be available.
  void prepare(size_t count);

  // A page with whatever its last user left in it.
  char* take();
  void give_back(char* page) { free_.push_back(page); }

 private:
  size_t page_bytes_;
  size_t capacity_;
  size_t created_ = 0;
  Reservation memory_;
  std::vector<char*> free_;
};

}  // namespace hearth
