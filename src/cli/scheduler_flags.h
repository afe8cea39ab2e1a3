#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "engine/engine.h"
#include "engine/generation.h"

namespace hearth {

// The flags for the cache and for drafting. They point into this object.
struct SchedulerFlags {
  std::optional<int64_t> cache_ram;
  std::string cache_folder;
  std::optional<int64_t> cache_folder_size;
  std::string draft_types = "auto";
  bool default_drafts = false;
  std::optional<int64_t> most_drafted;
  std::optional<int64_t> least_drafted;

  std::vector<Command::Flag> cache_flags();
  std::vector<Command::Flag> draft_flags();

  // Fails for a value that means nothing.
  void apply(EngineOptions& engine, SchedulerOptions& scheduler) const;
};

}  // namespace hearth
