#pragma once

#include <array>

#include "cache/page_pool.h"

namespace hearth {

// Pages of layers that see everything, pages of layers with a window, and whole recurrent states.
enum PageKind : uint8_t { kFullPages, kWindowPages, kStatePages, kPageKinds };

// A number for each kind.
using PerKind = std::array<size_t, kPageKinds>;

// All of a model's cache, in one budget of bytes that the three kinds of page share. One thread uses it at a
// time, and so it is with everything that holds its pages.
class CacheMemory {
 public:
  // `window` is the longest of any layer, in positions.
  CacheMemory(const PerKind& page_bytes, size_t window, size_t capacity_bytes);

  PagePool& pool(size_t kind) { return pools_[kind]; }
  size_t window() const { return window_; }
  // Whether a sequence can go on only from a place where a checkpoint was taken.
  bool needs_checkpoints() const { return bytes({0, 1, 1}) != 0; }

  size_t bytes(const PerKind& pages) const;
  size_t capacity_bytes() const { return capacity_bytes_; }
  size_t used_bytes() const;
  size_t pinned_bytes() const;
  // What has to be freed before these pages can be taken.
  size_t lacking_bytes(const PerKind& pages) const;

  // Makes sure that these pages, for which nothing lacks, can be taken without failing.
  void prepare(const PerKind& pages);

 private:
  std::array<PagePool, kPageKinds> pools_;
  size_t window_;
  size_t capacity_bytes_;
};

}  // namespace hearth
