#pragma once

#include <string>

#include "hub/cache.h"
#include "hub/listing.h"
#include "hub/remote.h"

namespace hearth::hub {

// Puts one listed file into its snapshot. Resumes a partial download, and keeps only what has the right hash.
// Of several processes that want the file, one downloads it while the others wait.
void download(const Remote& remote, const RepositoryCache& cache, const Listing& listing,
              const std::string& path);

}  // namespace hearth::hub
