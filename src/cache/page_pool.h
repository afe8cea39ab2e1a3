#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/reservation.h"

namespace hearth {

// A page that a user holds is pinned. One that only the cache holds can be had back by evicting.
enum class Holder : uint8_t { User, Cache };

// Equal, reference-counted pages. Memory is committed as pages are first used, and freed pages are used again
// first. A pool of empty pages stands for a kind of layer that the model lacks.
class PagePool {
 public:
  PagePool(size_t page_bytes, size_t capacity_bytes);

  size_t page_bytes() const { return page_bytes_; }
  size_t used_bytes() const { return (counts_.size() - warm_.size() - cold_.size()) * page_bytes_; }
  size_t pinned_bytes() const { return pinned_ * page_bytes_; }

  // What the pool keeps in memory once `count` more pages are taken.
  size_t resident_bytes(size_t count) const;
  // Gives the memory of one free page, which must have some, back to the system.
  void shed();

  // Commits memory so that the next `count` calls of take() cannot fail. They must fit in the capacity.
  void prepare(size_t count);

  // A page with whatever its last user left in it.
  char* take(Holder holder);
  void hold(const char* page, Holder holder);
  void release(char* page, Holder holder);

  bool is_shared(const char* page) const { return counts_[index(page)].holders > 1; }
  bool is_pinned(const char* page) const { return counts_[index(page)].users > 0; }

 private:
  struct Counts {
    uint32_t holders = 0;
    uint32_t users = 0;
  };

  size_t index(const char* page) const { return (page - memory_.data()) / page_bytes_; }

  size_t page_bytes_;
  Reservation memory_;
  std::vector<Counts> counts_;  // of each page that was ever taken
  std::vector<char*> warm_;     // free, and still in memory
  std::vector<char*> cold_;
  size_t pinned_ = 0;
};

}  // namespace hearth
