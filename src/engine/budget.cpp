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
// A context is not shrunk below this: the weights are mapped instead.
constexpr size_t kLeastContext = 512;
// The spare cache is by default as large as so many more contexts and checkpoints, up to a limit.
constexpr size_t kSpareContexts = 3;
constexpr size_t kSpareCheckpoints = 64;
constexpr size_t kMostSpareBytes = 8192 * limits::kMiB;

cpu::Settings executor_settings(const EngineOptions& options) {
  if (options.threads > limits::kThreads)
    fail("{} threads is over the limit of {}", options.threads, limits::kThreads);
  return {.kernels = &cpu::chosen_kernels(),
          .threads = options.pool           ? options.pool->pool().threads()
                     : options.threads == 0 ? usable_cores()
                                            : options.threads,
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
      sequences(options.sequences),
      available(std::max(available_memory(), kHeadroom) - kHeadroom),
      context(options.context == 0 ? model.trained_context : options.context),
      weights_mapped(layout.weight_bytes + layout.workspace_bytes +
                         cache_bytes(std::min(context, kLeastContext)) >
                     available) {
  if (context > limits::kContext) fail("a context of {} is over the limit of {}", context, limits::kContext);
  // Memory that the cache leaves free holds mapped weights.
  const size_t usable = weights_mapped ? available / 4 : available;
  const size_t fixed = std::min(usable, total_bytes() - least_cache_bytes());
  const size_t allowed = fixed + (usable - fixed) / options.memory_shares;
  while (options.context == 0 && total_bytes() > allowed && context > kLeastContext) {
    context = std::max(kLeastContext, context * 7 / 8 / kLeastContext * kLeastContext);
  }
  const size_t checkpoint_bytes =
      (pages(window) + 1) * layout.window_page_bytes + layout.sequence_state_bytes;
  const size_t usual = kSpareContexts * cache_bytes(context) + kSpareCheckpoints * checkpoint_bytes;
  spare_cache_bytes = std::min(options.spare_cache_bytes.value_or(std::min(usual, kMostSpareBytes)),
                               (allowed - std::min(allowed, total_bytes())) / 2);
}

size_t Budget::least_cache_bytes() const {
  return std::max(cache_bytes(context), sequences * cache_bytes(context / sequences));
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
  fail(
      "not enough memory: the model needs {}, of which {} is the cache for {} tokens, and {} is available; "
      "{}",
      format_bytes(total_bytes()), format_bytes(cache_bytes(context)), context, format_bytes(available),
      context > kLeastContext ? "use a smaller context (-c)" : "use a smaller model, or free some memory");
}

}  // namespace hearth
