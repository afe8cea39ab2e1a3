#include "engine/ceiling.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "base/machine.h"
#include "base/reservation.h"
#include "base/stopwatch.h"
#include "base/thread_pool.h"
#include "cpu/instruction_sets.h"

namespace hearth {
namespace {

// The best of a few tries, since other work on the machine only ever slows one. work(unit) returns its
// amount.
template <class Work>
double best_rate(ThreadPool& pool, const Work& work) {
  double best = 0;
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::atomic<size_t> amount = 0;
    const Stopwatch stopwatch;
    pool.for_each(pool.threads(), [&](size_t unit, size_t /*thread*/) { amount += work(unit); });
    best = std::max(best, static_cast<double>(amount) / stopwatch.seconds());
  }
  return best;
}

}  // namespace

Ceiling::Ceiling(const Plan& plan, const EngineOptions& options)
    : plan_(plan), cache_bytes_(static_cast<double>(options.key_bits + options.value_bits) / 8) {
  const cpu::Kernels& kernels = cpu::chosen_kernels();
  ThreadPool pool(options.threads);
  multiply_adds_per_second =
      best_rate(pool, [&](size_t /*unit*/) { return kernels.multiply_registers(100'000); });

  // Several times the largest cache that these threads could share.
  const size_t wanted = std::max<size_t>(512, 32 * pool.threads()) * limits::kMiB;
  const size_t share = std::min(wanted, available_memory() / 2) / pool.threads() / 64 * 64;
  Reservation memory(share * pool.threads());
  memory.commit(share * pool.threads());
  pool.for_each(pool.threads(),
                [&](size_t unit, size_t /*thread*/) { std::memset(memory.data() + unit * share, 1, share); });
  bytes_per_second = best_rate(pool, [&](size_t unit) {
    kernels.read_memory(memory.data() + unit * share, share);
    return share;
  });
}

Ceiling::Cost Ceiling::cost(const Projection& projection) const {
  const Matrix& matrix = plan_.matrices[projection.matrix];
  return {static_cast<double>(matrix.bytes()),
          static_cast<double>(matrix.rows * matrix.columns * (is_float(matrix.type) ? 4 : 1))};
}

Ceiling::Cost Ceiling::cost(const Op& op, std::span<const Feed> feeds, double rows) const {
  Cost total;
  const auto add = [&](Cost one, double reads, double uses) {
    total.bytes += reads * one.bytes;
    total.multiply_adds += uses * one.multiply_adds;
  };
  if (const auto* product = std::get_if<Product>(&op)) {
    for (const Projection& projection : product->projections) add(cost(projection), 1, rows);
  } else if (const auto* experts = std::get_if<Experts>(&op)) {
    // As many different experts as rows that choose at random would use.
    const auto count = static_cast<double>(experts->experts.size());
    const auto used = static_cast<double>(experts->used);
    const Experts::Expert& expert = experts->experts[0];
    for (const Projection* part : {&expert.gate, &expert.up, &expert.down}) {
      add(cost(*part), count * (1 - std::pow(1 - used / count, rows)), rows * used);
    }
  } else if (const auto* attention = std::get_if<Attention>(&op)) {
    const size_t window = plan_.caches[attention->cache].window;
    const auto seen = [&](size_t length) {
      return static_cast<double>(window == 0 ? length : std::min(length, window));
    };
    const Cost position = {static_cast<double>(attention->kv_heads * attention->head_size) * cache_bytes_,
                           static_cast<double>(attention->heads * attention->head_size) * 2 * 2};
    for (const Feed& feed : feeds) {
      const size_t before = feed.sequence->tokens().size();
      const size_t count = feed.tokens.size();
      add(position, seen(before), static_cast<double>(count) * seen(before + (count + 1) / 2));
    }
  } else if (const auto* delta = std::get_if<DeltaRule>(&op)) {
    const StateShape& shape = plan_.states[delta->state];
    const auto floats = static_cast<double>(shape.value_heads * shape.value_size * shape.key_size);
    add({floats * sizeof(float), floats * 3 * 4}, static_cast<double>(feeds.size()), rows);
  }
  return total;
}

double Ceiling::least_seconds(std::span<const Feed> feeds) const {
  size_t rows = 0;
  size_t outputs = 0;
  for (const Feed& feed : feeds) {
    rows += feed.tokens.size();
    outputs += feed.outputs;
  }
  double seconds = 0;
  for (const Op& op : plan_.ops) {
    if (std::holds_alternative<KeepOutputs>(op)) rows = outputs;
    if (rows == 0) break;
    const Cost least = cost(op, feeds, static_cast<double>(rows));
    seconds += std::max(least.bytes / bytes_per_second, least.multiply_adds / multiply_adds_per_second);
  }
  return seconds;
}

}  // namespace hearth
