#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/model_flags.h"
#include "service/service.h"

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
  std::optional<std::string> draft_model;

  std::vector<Command::Flag> cache_flags();
  std::vector<Command::Flag> ngram_flags();
  // Those, and -md.
  std::vector<Command::Flag> draft_flags();

  // Fails for a value that means nothing.
  void apply(EngineOptions& engine, SchedulerOptions& scheduler) const;
  // Opens the draft model, if there is one, downloading it as `source` allows.
  void open_draft_model(const ModelFlags& source, ServiceOptions& options) const;
};

}  // namespace hearth
