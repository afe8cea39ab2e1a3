#include "server/guard.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "server/errors.h"
#include "server/text.h"

namespace hearth::server {
namespace {

// Digests are all of one length, so comparing them takes the same time whatever the keys are.
std::string digest(const std::string& key) {
  std::string bytes(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(),
         reinterpret_cast<unsigned char*>(bytes.data()));
  return bytes;
}

// "[::1]:8080" is "::1", and "localhost:8080" is "localhost".
std::string host_of(const std::string& authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.find(':'));
}

bool allows(const std::vector<std::string>& list, const std::string& value) {
  return std::ranges::any_of(list, [&](const std::string& item) { return item == "*" || item == value; });
}

}  // namespace

Guard::Guard(const AccessOptions& options, bool bound_to_loopback) : bound_to_loopback_(bound_to_loopback) {
  for (const std::string& key : options.keys) key_digests_.push_back(digest(key));
  for (const std::string& host : options.hosts) hosts_.push_back(host_of(lower_case(host)));
  for (const std::string& origin : options.origins) {
    origins_.push_back(lower_case(origin.substr(0, origin.find_last_not_of('/') + 1)));
  }
}

void Guard::check_source(const HttpRequest& request, Headers& answer_headers) const {
  const std::string authority = lower_case(request.header("host"));
  const std::string host = host_of(authority);
  if (bound_to_loopback_ && !host.empty() && !is_loopback_host(host) && !allows(hosts_, host)) {
    refuse(403, "the Host '{:.200}' is not this machine's; allow it with --allowed-hosts", host);
  }

  const std::string origin = lower_case(request.header("origin"));
  if (origin.empty()) return;
  const size_t scheme_end = origin.find("://");
  const std::string site = scheme_end == std::string::npos ? "" : origin.substr(scheme_end + 3);
  const bool is_own = !site.empty() && site == authority;
  if (!is_own && !is_loopback_host(host_of(site)) && !allows(origins_, origin)) {
    refuse(403, "the Origin '{:.200}' is not local; allow it with --cors-origins", origin);
  }
  answer_headers.emplace_back("Access-Control-Allow-Origin", request.header("origin"));
  answer_headers.emplace_back("Vary", "Origin");
}

std::string Guard::check_key(const HttpRequest& request) const {
  if (key_digests_.empty()) return {};
  const std::string authorization = request.header("authorization");
  const bool is_bearer = lower_case(authorization).starts_with("bearer ");
  for (const std::string& key : {is_bearer ? authorization.substr(7) : "", request.header("x-api-key")}) {
    const std::string offered = digest(key);
    bool is_known = false;
    for (const std::string& known : key_digests_) {
      is_known |= CRYPTO_memcmp(offered.data(), known.data(), known.size()) == 0;
    }
    if (is_known) return base64(offered);
  }
  refuse(401, "the API key is missing or wrong; send it as 'Authorization: Bearer KEY' or 'X-Api-Key: KEY'");
}

}  // namespace hearth::server
