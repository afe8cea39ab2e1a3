#pragma once

#include "cpu/memory_layout.h"
#include "engine/engine.h"
#include "models/model.h"

namespace hearth {

// What running a model will take on this machine, worked out without reading its weights.
struct Budget {
  Budget(const Model& model, const EngineOptions& options);

  // Of one sequence.
  size_t cache_bytes(size_t tokens) const;
  // For the whole context, spread over the sequences that must fit together.
  size_t least_cache_bytes() const;
  // With the spare room in which finished sequences stay.
  size_t cache_capacity_bytes() const { return least_cache_bytes() + spare_cache_bytes; }

  size_t total_bytes() const {
    return (weights_mapped ? 0 : layout.weight_bytes) + layout.workspace_bytes + least_cache_bytes();
  }

  // Fails, with the figures, if the total is more than is available.
  void require_fit() const;

  // Pages that hold `tokens` of one sequence, in layers without and with a window.
  size_t pages(size_t tokens) const;
  size_t window_pages(size_t tokens) const;

  cpu::Settings settings;
  cpu::MemoryLayout layout;
  size_t window;
  size_t sequences;
  size_t available;
  size_t context;
  bool weights_mapped;  // from a file, because they do not fit
  size_t spare_cache_bytes = 0;
};

}  // namespace hearth
