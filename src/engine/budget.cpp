#include "engine/budget.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/machine.h"
#include "cpu/instruction_sets.h"

namespace hearth {
namespace {

// Left free for the tokenizer, the program itself, and rounding to huge pages.
constexpr size_t kHeadroom = 64 * limits::kMiB;
// A context is not shrunk below this: the model is refused instead.
constexpr size_t kLeastContext = 512;

cpu::Settings executor_settings(const EngineOptions& options) {
  return {.kernels = &cpu::chosen_kernels(),
          .threads = options.threads == 0 ? usable_cores() : options.threads,
          .rows = options.step_rows,
          .outputs = options.step_outputs,
          .key_bits = options.key_bits,
          .value_bits = options.value_bits};
}

}  // namespace

Budget::Budget(const Model& model, const EngineOptions& options)
    : settings(executor_settings(options)),
      layout(model.plan, settings),
      window(model.plan.window()),
      available(std::max(available_memory(), kHeadroom) - kHeadroom),
      context(options.context == 0 ? model.trained_context : options.context) {
  if (context > limits::kContext) fail("a context of {} is over the limit of {}", context, limits::kContext);
  while (options.context == 0 && total_bytes() > available && context > kLeastContext) {
    context = std::max(kLeastContext, context * 7 / 8 / kLeastContext * kLeastContext);
  }
}

size_t Budget::pages(size_t tokens) const { return divide_up(tokens, kPagePositions); }

size_t Budget::window_pages(size_t tokens) const {
  return std::min(pages(tokens), pages(window + settings.rows) + 1);
}

size_t Budget::cache_bytes(size_t tokens) const {
  return pages(tokens) * layout.page_bytes + window_pages(tokens) * layout.window_page_bytes +
         layout.sequence_state_bytes;
}

void Budget::require_fit() const {
  if (total_bytes() <= available) return;
  const bool weights_fit = total_bytes() - cache_bytes(context) + cache_bytes(kLeastContext) <= available;
  fail(
      "not enough memory: the model needs {} ({} of weights, {} of cache for {} tokens), and {} is "
      "available; {}",
      format_bytes(total_bytes()), format_bytes(layout.weight_bytes), format_bytes(cache_bytes(context)),
      context, format_bytes(available),
      weights_fit ? "use a smaller context (-c)" : "use a smaller model or type");
}

}  // namespace hearth
