#pragma once

#include <vector>

#include "cpu/kernels.h"
#include "plan/plan.h"

namespace hearth::cpu {

struct Settings {
  const Kernels* kernels = nullptr;
  size_t threads = 1;
  size_t rows = 1;     // most in a step
  size_t outputs = 1;  // most in a step
  size_t key_bits = 16;
  size_t value_bits = 16;
};

// Where everything that a plan needs lies in memory. Working it out reads no weights.
struct MemoryLayout {
  MemoryLayout(const Plan& plan, const Settings& settings);

  struct Rows {
    size_t at = 0;      // bytes into the workspace
    size_t stride = 0;  // floats
  };
  struct Cache {
    HeadLayout head{};
    size_t at = 0;  // bytes into a page
  };
  static constexpr size_t kNotPacked = SIZE_MAX;

  std::vector<size_t> matrices;  // bytes into the weights; kNotPacked for a table that is only looked up
  size_t weight_bytes = 0;

  std::vector<Rows> buffers;
  std::vector<Rows> rotations;  // cosines, then sines
  std::vector<Rows> journals;   // for each recurrent layer, the inputs of rows that may be taken back
  size_t shared_at = 0;         // scratch that an op's threads share
  size_t private_at = 0;        // scratch of each thread
  size_t private_bytes = 0;
  size_t workspace_bytes = 0;

  std::vector<Cache> caches;
  size_t page_bytes = 0;
  size_t window_page_bytes = 0;

  std::vector<size_t> states;  // bytes into a sequence's state
  size_t last_hidden_at = 0;   // likewise, for a draft head
  size_t sequence_state_bytes = 0;
};

}  // namespace hearth::cpu
