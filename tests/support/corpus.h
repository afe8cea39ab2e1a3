#pragma once

#include <filesystem>
#include <string_view>

#include "base/environment.h"

namespace hearth::testing {

constexpr const char* kNoCorpus = "HEARTH_CORPUS is not set";

// A folder of the conformance corpus, or an empty path if there is none; the test then skips.
inline std::filesystem::path corpus(std::string_view folder) {
  const std::filesystem::path root = environment({"HEARTH_CORPUS"});
  return root.empty() ? root : root / folder;
}

}  // namespace hearth::testing
