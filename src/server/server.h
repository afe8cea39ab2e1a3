#pragma once

#include <string>
#include <vector>

#include "server/guard.h"
#include "server/registry.h"

namespace hearth::server {

struct ServerOptions {
  std::string host = "127.0.0.1";
  uint16_t port = 8080;
  AccessOptions access = {};
  HttpLimits limits = {};
  bool has_page = true;
  std::vector<ModelSource> models = {};
  size_t most_on_demand = 4;  // of the models that are not resident, loaded at one time
};

// Listens, loads the resident models, and serves until SIGINT or SIGTERM.
void serve(const ServerOptions& options);

}  // namespace hearth::server
