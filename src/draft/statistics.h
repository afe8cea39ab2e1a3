#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hearth {

enum class DraftSource : uint8_t { NgramMap, SharedTable, Model, Forced };
constexpr size_t kDraftSources = 4;
constexpr std::array<std::string_view, kDraftSources> kDraftSourceNames = {"ngram-map", "ngram-mod", "model",
                                                                           "forced"};

struct DraftCounts {
  size_t calls = 0;  // times that the source was asked
  size_t drafted = 0;
  size_t accepted = 0;
  double begin_seconds = 0;  // indexing the prompt
  double draft_seconds = 0;
  double accept_seconds = 0;  // learning from the reply

  DraftCounts& operator+=(const DraftCounts& other) {
    calls += other.calls;
    drafted += other.drafted;
    accepted += other.accepted;
    begin_seconds += other.begin_seconds;
    draft_seconds += other.draft_seconds;
    accept_seconds += other.accept_seconds;
    return *this;
  }
};

struct DraftStatistics {
  std::array<DraftCounts, kDraftSources> sources = {};  // in the order of kDraftSourceNames

  DraftCounts& operator[](DraftSource source) { return sources[static_cast<size_t>(source)]; }
  const DraftCounts& operator[](DraftSource source) const { return sources[static_cast<size_t>(source)]; }

  DraftStatistics& operator+=(const DraftStatistics& other) {
    for (size_t source = 0; source < kDraftSources; ++source) sources[source] += other.sources[source];
    return *this;
  }

  DraftCounts total() const {
    DraftCounts sum;
    for (const DraftCounts& counts : sources) sum += counts;
    return sum;
  }
};

}  // namespace hearth
