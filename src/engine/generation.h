#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "base/token.h"
#include "draft/options.h"
#include "draft/statistics.h"

// The plain data that the scheduler takes and reports.
namespace hearth {

struct TokenLogprob {
  Token token = 0;
  float logprob = 0;  // natural, finite, and taken before biases, penalties and filters
  bool operator==(const TokenLogprob&) const = default;
};

struct ScoredToken {
  Token token = 0;
  float logprob = 0;                   // 0 unless asked for
  std::vector<TokenLogprob> top = {};  // the likeliest first
  bool operator==(const ScoredToken&) const = default;
};

enum class Finish : uint8_t { EndOfTurn, StopString, TokenLimit, ContextFull, Cancelled };

struct Timings {
  size_t cached_tokens = 0;  // of the prompt, found in the cache
  size_t prompt_tokens = 0;  // of the prompt, computed
  double prompt_seconds = 0;
  size_t reply_tokens = 0;  // the end token included; the first comes with the prompt's last step
  double reply_seconds = 0;
  DraftStatistics drafts = {};

  Timings& operator+=(const Timings& other) {
    cached_tokens += other.cached_tokens;
    prompt_tokens += other.prompt_tokens;
    prompt_seconds += other.prompt_seconds;
    reply_tokens += other.reply_tokens;
    reply_seconds += other.reply_seconds;
    drafts += other.drafts;
    return *this;
  }
};

struct Counters {
  Timings totals;  // of every reply that has ended
  size_t steps = 0;
  size_t times_parked = 0;
  // These describe the present.
  size_t running = 0;
  size_t waiting = 0;
  size_t cache_bytes = 0;
  size_t cache_capacity_bytes = 0;
};

struct SchedulerOptions {
  size_t parallel = 64;        // most replies in progress; the others wait
  double slice_seconds = 0.2;  // the most that reading prompts adds to a step while others generate
  bool keep_cache = true;      // false: no request uses what an earlier one computed
  std::filesystem::path cache_folder = {};  // where the cache survives a restart; empty: nowhere
  size_t cache_folder_bytes = size_t{16} << 30;
  double save_delay_seconds = 5;  // of quiet, before the cache goes to that folder
  DraftOptions drafts = {};
};

}  // namespace hearth
