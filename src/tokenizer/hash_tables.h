#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/reservation.h"

namespace hearth::tokenizer {

// The slots of an open hash table, at most two thirds full. They lie in huge pages, because each look-up
// lands somewhere else.
template <class Slot>
class HashSlots {
 public:
  explicit HashSlots(size_t entries)
      : size_(std::bit_ceil(entries + entries / 2 + 2)),
        shift_(std::countl_zero(size_) + 1),
        memory_(size_ * sizeof(Slot)) {
    memory_.commit(size_ * sizeof(Slot));
    std::uninitialized_fill_n(slots(), size_, Slot{});
  }

  // The first slot from the hash's own on for which `stops` is true. It must be true of an empty one.
  Slot& probe(uint64_t hash, const auto& stops) const {
    size_t at = hash >> shift_;
    while (!stops(slots()[at])) at = (at + 1) & (size_ - 1);
    return slots()[at];
  }

  void prefetch(uint64_t hash) const { __builtin_prefetch(slots() + (hash >> shift_)); }

 private:
  Slot* slots() const { return reinterpret_cast<Slot*>(memory_.data()); }

  size_t size_;
  unsigned shift_;
  Reservation memory_;
};

// A set of hashes that may claim to hold one that it does not, and is small enough to stay in cache.
class HashFilter {
 public:
  HashFilter(size_t entries, size_t bits_each)
      : words_(std::bit_ceil(entries * bits_each / 64 + 1)),
        shift_(std::countl_zero(words_.size() * 64) + 1) {}

  void add(uint64_t hash) { words_[(hash >> shift_) / 64] |= uint64_t{1} << (hash >> shift_) % 64; }
  bool may_hold(uint64_t hash) const {
    return (words_[(hash >> shift_) / 64] >> (hash >> shift_) % 64 & 1) != 0;
  }

 private:
  std::vector<uint64_t> words_;
  unsigned shift_;
};

// Mixes the bits of a number into the high bits, which are the ones that both classes use.
constexpr uint64_t spread(uint64_t value) { return value * 0x9E3779B97F4A7C15; }

}  // namespace hearth::tokenizer
