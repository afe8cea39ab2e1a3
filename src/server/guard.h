#pragma once

#include <string>
#include <vector>

#include "server/http.h"

namespace hearth::server {

struct AccessOptions {
  std::vector<std::string> keys = {};     // none: no key is needed
  std::vector<std::string> origins = {};  // allowed beside local ones; "*" is any
  std::vector<std::string> hosts = {};    // likewise
};

// Decides who may use the server. A web page that its user happens to open must not, whether it asks from
// its own origin or points its own name at this machine.
class Guard {
 public:
  Guard(const AccessOptions& options, bool bound_to_loopback);

  // Refuses a foreign Host or Origin. For an allowed origin, adds the headers that let it read the answer.
  void check_source(const HttpRequest& request, Headers& answer_headers) const;

  // Refuses a missing or wrong key. Returns a name for the key that does not give it away; "" without keys.
  std::string check_key(const HttpRequest& request) const;

 private:
  std::vector<std::string> key_digests_;
  std::vector<std::string> origins_;
  std::vector<std::string> hosts_;
  bool bound_to_loopback_;
};

}  // namespace hearth::server
