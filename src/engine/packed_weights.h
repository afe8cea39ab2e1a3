#pragma once

#include <optional>

#include "base/reservation.h"
#include "base/thread_pool.h"
#include "engine/budget.h"

namespace hearth {

// A model's packed matrices: in memory or, if the budget says that they do not fit, mapped from a file in the
// user's cache folder. That file is written once, and the system keeps as much of it in memory as there is
// room for.
class PackedWeights {
 public:
  PackedWeights(const ModelFiles& files, const Plan& plan, const Budget& budget, ThreadPool& pool);

  const char* data() const { return memory_ ? memory_->data() : file_->bytes().data(); }

 private:
  std::optional<Reservation> memory_;
  std::optional<MappedFile> file_;
};

}  // namespace hearth
