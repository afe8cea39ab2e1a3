#include "plan/plan.h"

#include <algorithm>

namespace hearth {

Buffer Plan::buffer(std::string_view name, size_t width) {
  auto found = std::ranges::find(buffers, name, &BufferInfo::name);
  if (found == buffers.end()) found = buffers.insert(found, {std::string(name)});
  found->width = std::max(found->width, width);
  return {static_cast<size_t>(found - buffers.begin()), width};
}

MatrixId Plan::add(Matrix matrix) {
  matrices.push_back(std::move(matrix));
  return matrices.size() - 1;
}

size_t Plan::add(const CacheShape& cache) {
  caches.push_back(cache);
  return caches.size() - 1;
}

size_t Plan::add(const StateShape& state) {
  states.push_back(state);
  return states.size() - 1;
}

size_t Plan::add(const Rotation& rotation) {
  auto found = std::ranges::find(rotations, rotation);
  if (found == rotations.end()) found = rotations.insert(found, rotation);
  return found - rotations.begin();
}

void Plan::add(Op op) { ops.push_back(std::move(op)); }

std::string Plan::describe(const Op& op) const {
  std::string text(std::visit([](const auto& kind) { return kind.kName; }, op));
  if (const auto* product = std::get_if<Product>(&op)) {
    text += ": " + buffers[product->input.id].name + " -> " + buffers[product->projections[0].output.id].name;
  }
  return text;
}

size_t Plan::window() const {
  size_t longest = 0;
  for (const CacheShape& cache : caches) longest = std::max(longest, cache.window);
  return longest;
}

}  // namespace hearth
