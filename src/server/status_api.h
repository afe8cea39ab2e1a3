#pragma once

#include "server/http.h"
#include "server/registry.h"

// The endpoints that wait for nothing, and so run on the I/O thread.
namespace hearth::server {

HttpResponse list_models(const Registry& registry);
HttpResponse describe_model(const Registry& registry, const std::string& name);

// In Prometheus' text format.
HttpResponse metrics(const Registry& registry);

}  // namespace hearth::server
