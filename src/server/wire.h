#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "server/errors.h"
#include "server/http.h"

// JSON on its way out.
namespace hearth {
using Json = nlohmann::ordered_json;
}

namespace hearth::server {

constexpr const char* kBuild = "hearth-" HEARTH_VERSION;
constexpr const char* kJsonType = "application/json; charset=utf-8";

// Bytes that are not UTF-8, as in a token that is part of a character, become U+FFFD.
std::string to_text(const Json& value);

HttpResponse json_response(const Json& body, int status = 200);

Json error_json(const Problem& problem, Dialect dialect);
HttpResponse error_response(const Problem& problem, Dialect dialect);

// Seconds since 1970.
int64_t unix_time();

}  // namespace hearth::server
