#include "engine/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace hearth {

Summary summarize(const Model& model) {
  Summary summary;
  std::map<TensorType, size_t> bytes;
  // A tied matrix is in the plan twice. Its later use, as the output, is the one that counts.
  std::set<const char*> seen;
  for (auto matrix = model.plan.matrices.rbegin(); matrix != model.plan.matrices.rend(); ++matrix) {
    if (!matrix->mapped.empty() && !seen.insert(matrix->mapped.data()).second) continue;
    summary.parameters += matrix->rows * matrix->columns;
    summary.bytes += matrix->bytes();
    bytes[matrix->type] += matrix->bytes();
  }
  for (const auto& [type, total] : bytes) summary.types.push_back({type, total});
  std::ranges::sort(summary.types, std::greater(), &Summary::Share::bytes);
  return summary;
}

std::string format_parameters(size_t count) {
  const double millions = static_cast<double>(count) / 1e6;
  return millions < 999.5 ? fmt::format("{:.3g} M", millions) : fmt::format("{:.2f} B", millions / 1000);
}

}  // namespace hearth
