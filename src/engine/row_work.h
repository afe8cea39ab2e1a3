#pragma once

#include "plan/plan.h"

namespace hearth {

// The arithmetic of a row, from the plan's shapes, in units of a row with logits at the start of a sequence.
class RowWork {
 public:
  explicit RowWork(const Plan& plan);

  double at(size_t position, bool has_output) const;

 private:
  double body_ = 0;
  double head_ = 0;
  double per_position_ = 0;
  double per_window_position_ = 0;
  size_t window_;
};

}  // namespace hearth
