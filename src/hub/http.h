#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace hearth::hub {

struct HttpRequest {
  std::string url;
  std::string token;  // goes to the host and port of `url` only, never along a redirect to another
  uint64_t first_byte = 0;
};

struct HttpResult {
  long status = 0;             // 0 without an answer
  std::string problem;         // empty on success
  bool range_refused = false;  // the server cannot start at `first_byte`
  std::string link;            // the Link header
};

// GET, following redirects. `receive` sees only a successful answer's body; what it throws propagates.
HttpResult http_get(const HttpRequest& request, const std::function<void(std::string_view)>& receive);

// Percent-encodes all but the slashes.
std::string escape_path(std::string_view path);

}  // namespace hearth::hub
