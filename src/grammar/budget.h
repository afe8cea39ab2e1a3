#pragma once

#include <cstddef>

#include "base/error.h"
#include "base/limits.h"

namespace hearth::grammar {

// Bounds the work of one compilation. A step stands for about 100 ns or 16 bytes.
class Budget {
 public:
  void spend(size_t steps) {
    spent_ += steps;
    if (spent_ > limits::kGrammarSteps) {
      fail("the schema or grammar is too complex: compiling it takes more than the limit of {} steps",
           limits::kGrammarSteps);
    }
  }

  size_t spent() const { return spent_; }

 private:
  size_t spent_ = 0;
};

}  // namespace hearth::grammar
