#include "hub/remote.h"

#include <algorithm>
#include <sstream>

#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/limits.h"
#include "hub/cache.h"
#include "hub/selection.h"

namespace hearth::hub {
namespace {

std::string find_token(std::string text) {
  if (text.empty()) text = environment({"HF_TOKEN"});
  if (text.empty()) {
    std::filesystem::path path = environment({"HF_TOKEN_PATH"});
    if (path.empty() && !hub_home().empty()) path = hub_home() / "token";
    std::error_code unreadable;
    if (std::filesystem::exists(path, unreadable)) text = read_text_file(path);
  }
  // One word, since a line break would end the header that carries it.
  std::string token;
  std::istringstream(text) >> token;
  return token;
}

// The query of the next page's address. The rest is dropped: mirrors leave the hub's own host in it.
std::string next_query(const std::string& link) {
  const size_t end = link.rfind('>', link.find("rel=\"next\""));
  const size_t start = link.rfind('?', end);
  const bool found = link.find("rel=\"next\"") != std::string::npos && end != std::string::npos;
  return found && start != std::string::npos ? link.substr(start, end - start) : "";
}

void add_files(Listing& listing, const Json& entries) {
  for (const Json& entry : entries.get_ref<const Json::array_t&>()) {
    const auto path = entry.at("path").get<std::string>();
    if (entry.at("type") != "file" || !is_safe_path(path)) continue;
    const Json& content = entry.contains("lfs") && entry["lfs"].is_object() ? entry["lfs"] : entry;
    listing.files[path] = {content.at("size").get<uint64_t>(), content.at("oid").get<std::string>()};
  }
}

}  // namespace

Remote::Remote(std::string repository, const std::string& token)
    : repository_(std::move(repository)),
      endpoint_(environment({"MODEL_ENDPOINT", "HF_ENDPOINT"})),
      token_(find_token(token)) {
  if (endpoint_.empty()) endpoint_ = "https://huggingface.co";
  while (endpoint_.ends_with('/')) endpoint_.pop_back();
}

Listing Remote::list() const {
  size_t bytes = 0;
  size_t pages = 0;
  std::string query;
  const auto get = [&](const std::string& route) {
    const std::string url = fmt::format("{}/api/models/{}/{}", endpoint_, repository_, route);
    std::string body;
    const HttpResult result = http_get({url, token_}, [&](std::string_view part) {
      bytes += part.size();
      if (bytes > limits::kHubListingBytes) {
        fail("its list of files is over the limit of {} MiB", limits::kHubListingBytes / limits::kMiB);
      }
      body += part;
    });
    if (!result.problem.empty()) fail("{}", explain(result));
    query = next_query(result.link);
    return parse_json(body, "the answer of " + endpoint_);
  };

  try {
    Listing listing;
    listing.commit = get("revision/main").at("sha").get<std::string>();
    if (!is_hex(listing.commit, kSha1Digits)) fail("{} gave an invalid commit id", endpoint_);
    for (query = "?recursive=true"; !query.empty();) {
      if (++pages > limits::kHubListingPages) {
        fail("its list of files is over the limit of {} pages", limits::kHubListingPages);
      }
      add_files(listing, get("tree/" + listing.commit + query));
    }
    return listing;
  } catch (const Json::exception& error) {
    fail("{} did not answer as a model hub does: {}", endpoint_, error.what());
  }
}

HttpRequest Remote::file_request(const std::string& commit, const std::string& path) const {
  return {fmt::format("{}/{}/resolve/{}/{}", endpoint_, repository_, commit, escape_path(path)), token_};
}

std::string Remote::access_advice() const {
  return fmt::format("if it is private or gated, get access at {}/{} and {}", endpoint_, repository_,
                     token_.empty() ? "set HF_TOKEN" : "check that your token is valid");
}

std::string Remote::explain(const HttpResult& result) const {
  // The hub answers 401 to strangers for a repository that does not exist.
  if (result.status == 401 || result.status == 403 || result.status == 404) {
    return fmt::format("{} does not have it or denies access ({}); check the name, or, {}", endpoint_,
                       result.problem, access_advice());
  }
  if (result.status >= 400) return fmt::format("{} answered {}; try again later", endpoint_, result.problem);
  return fmt::format("the connection to {} failed: {}", endpoint_, result.problem);
}

}  // namespace hearth::hub
