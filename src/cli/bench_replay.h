#pragma once

#include <filesystem>

#include "cli/model_flags.h"
#include "engine/generation.h"

namespace hearth {

struct ReplaySettings {
  std::filesystem::path file;
  size_t plain_tokens = 0;  // of each reply, that are timed without drafts
  std::string format;
  SchedulerOptions scheduler = {};
};

// Times each recorded reply in the file without and with drafts, and prints the results.
void run_replay(OpenedModel model, const ReplaySettings& settings);

}  // namespace hearth
