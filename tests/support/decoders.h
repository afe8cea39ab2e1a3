#pragma once

#include <algorithm>
#include <vector>

#include "support/files.h"

namespace hearth::testing {

// The names of the tiny decoders in tests/fixtures/models.
inline std::vector<std::string> decoders() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(fixture("models"))) {
    if (std::filesystem::exists(entry.path() / "config.json")) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace hearth::testing
