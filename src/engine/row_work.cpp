#include "engine/row_work.h"

#include <algorithm>

namespace hearth {

// Counted as int8 multiplications, of which an int16 one takes the time of two and a float one of four.
RowWork::RowWork(const Plan& plan) : window_(plan.window()) {
  const auto size = [&](const Projection& projection) {
    return static_cast<double>(plan.matrices[projection.matrix].rows *
                               plan.matrices[projection.matrix].columns);
  };
  double* part = &body_;
  for (const Op& op : plan.ops) {
    if (const auto* product = std::get_if<Product>(&op)) {
      for (const Projection& projection : product->projections) *part += size(projection);
    } else if (const auto* experts = std::get_if<Experts>(&op)) {
      *part += static_cast<double>(3 * experts->used) * size(experts->experts[0].up);
    } else if (const auto* rule = std::get_if<DeltaRule>(&op)) {
      *part += static_cast<double>(4 * 4 * rule->output.width * plan.states[rule->state].key_size);
    } else if (const auto* attention = std::get_if<Attention>(&op)) {
      (plan.caches[attention->cache].window == 0 ? per_position_ : per_window_position_) +=
          static_cast<double>(2 * 2 * attention->heads * attention->head_size);
    } else if (std::holds_alternative<KeepOutputs>(op)) {
      part = &head_;
    }
  }
}

double RowWork::at(size_t position, bool has_output) const {
  return (body_ + (has_output ? head_ : 0) + per_position_ * static_cast<double>(position) +
          per_window_position_ * static_cast<double>(std::min(position, window_))) /
         (body_ + head_);
}

}  // namespace hearth
