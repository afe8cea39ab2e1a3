#include "cpu/memory_layout.h"

#include <algorithm>
#include <utility>

#include "cpu/ops.h"
#include "cpu/pack.h"

namespace hearth::cpu {

MemoryLayout::MemoryLayout(const Plan& plan, const Settings& settings)
    : matrices(plan.matrices.size(), kNotPacked) {
  const auto reserve = [](size_t& total, size_t bytes) {
    return std::exchange(total, total + round_up(bytes, 64));
  };

  size_t shared_bytes = 0;
  const auto provide_for = [&](const Op& op) {
    const Needs needs = std::visit([&](const auto& kind) { return needs_of(kind, plan, settings); }, op);
    shared_bytes = std::max(shared_bytes, needs.shared_bytes);
    private_bytes = std::max(private_bytes, round_up(needs.private_bytes, 64));
    for (const MatrixId id : needs.packed) {
      if (matrices[id] != kNotPacked) continue;
      matrices[id] = reserve(weight_bytes, packed_bytes(plan.matrices[id], settings.kernels->strip_rows));
    }
  };
  std::ranges::for_each(plan.ops, provide_for);
  if (plan.draft_head) {
    std::ranges::for_each(plan.draft_head->guess, provide_for);
    last_hidden_at = reserve(sequence_state_bytes, plan.draft_head->hidden.width * sizeof(float));
  }

  const auto add_rows = [&](size_t rows, size_t width) {
    // Products write whole strips. The odd cache line keeps rows out of each other's cache sets.
    const size_t stride = round_up(width, kLongestStrip) + 16;
    return Rows{reserve(workspace_bytes, rows * stride * sizeof(float)), stride};
  };
  for (size_t id = 0; id < plan.buffers.size(); ++id) {
    buffers.push_back(
        add_rows(id == plan.result.id ? settings.outputs : settings.rows, plan.buffers[id].width));
  }
  for (const Rotation& rotation : plan.rotations) {
    rotations.push_back(add_rows(settings.rows, 2 * rotation.frequencies.size()));
  }
  for (const StateShape& shape : plan.states) {
    journals.push_back(add_rows(settings.outputs, shape.channels() + 2 * shape.value_heads));
  }
  shared_at = reserve(workspace_bytes, shared_bytes);
  private_at = reserve(workspace_bytes, settings.threads * private_bytes);

  for (const StateShape& shape : plan.states)
    states.push_back(reserve(sequence_state_bytes, state_bytes(shape)));
  for (const CacheShape& shape : plan.caches) {
    const HeadLayout head = head_layout(shape.head_size, settings.key_bits, settings.value_bits);
    caches.push_back(
        {head, reserve(shape.window == 0 ? page_bytes : window_page_bytes, shape.kv_heads * head.bytes)});
  }
}

}  // namespace hearth::cpu
