#pragma once

#include <optional>
#include <string_view>

#include "server/http.h"

namespace hearth::server {

// The file of the chat page that has this path, if any. The files in page/ are compiled in.
std::optional<HttpResponse> page_file(std::string_view path);

}  // namespace hearth::server
