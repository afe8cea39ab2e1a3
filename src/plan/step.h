#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/token.h"

namespace hearth {

// A cache page holds this many positions, starting at a multiple of it, for all layers of its kind.
constexpr size_t kPagePositions = 32;

struct Row {
  Token token = 0;
  uint32_t position = 0;
  uint32_t visible_end =
      0;  // it attends to positions before this: its own plus 1, or the end of an encoder's input
  uint32_t segment = 0;  // which text of a pair it belongs to
};

// Consecutive rows of one sequence, at consecutive positions.
struct Run {
  size_t first_row = 0;
  size_t rows = 0;
  std::span<char* const> pages;         // by position / kPagePositions
  std::span<char* const> window_pages;  // the same for layers with a window; null behind it
  char* state = nullptr;                // of the recurrent layers; what it holds is ignored at position 0
  // Set for rows that may be taken back. They leave the state as it is, and their inputs go into a journal
  // from this row on, to be replayed into the state once it is known how many of them stay.
  std::optional<size_t> journal_row = {};
};

// One pass through a plan. Reading a prompt, generating and checking drafts are all this.
struct Step {
  std::span<const Row> rows;
  std::span<const Run> runs;
  std::span<const uint32_t> outputs;  // the rows whose result is wanted, rising
};

}  // namespace hearth
