#include "hub/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/environment.h"
#include "base/error.h"
#include "base/log.h"
#include "formats/convert.h"
#include "formats/model_files.h"
#include "hub/cache.h"
#include "hub/download.h"
#include "hub/remote.h"
#include "hub/selection.h"

namespace hearth {
namespace hub {
namespace {

namespace fs = std::filesystem;

bool is_name(std::string_view text) {
  const auto is_allowed = [](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) || letter == '-' || letter == '_' || letter == '.';
  };
  return !text.empty() && text[0] != '.' && std::ranges::all_of(text, is_allowed);
}

// owner/repo[:tag]
struct Address {
  std::string repository;
  std::string tag;
};

std::optional<Address> parse_address(const std::string& name) {
  const size_t colon = name.find(':');
  Address address{name.substr(0, colon), colon == std::string::npos ? "" : name.substr(colon + 1)};
  const size_t slash = address.repository.find('/');
  if (slash == std::string::npos || !is_name(name.substr(0, slash)) ||
      !is_name(address.repository.substr(slash + 1)) ||
      (colon != std::string::npos && !is_name(address.tag))) {
    return std::nullopt;
  }
  if (address.tag == "latest") address.tag.clear();
  return address;
}

bool environment_says_offline() {
  const std::string value = environment({"LLAMA_ARG_OFFLINE", "HF_HUB_OFFLINE"});
  return value == "1" || value == "true" || value == "TRUE" || value == "True" || value == "on" ||
         value == "yes";
}

// Finds one model of one repository.
class Resolver {
 public:
  Resolver(const ModelRequest& request, const Address& address)
      : request_(request),
        repository_(address.repository),
        wanted_{address.tag, request.file, request.weights},
        cache_(address.repository) {}

  ResolvedModel resolve() const {
    // Deleting refs/main is how a user asks for the latest revision.
    if (!cache_.main_commit().empty()) {
      if (const auto model = find_cached(true)) return *model;
    }
    if (request_.offline || environment_says_offline()) {
      if (const auto model = find_cached(false)) return *model;
      fail_to_find(fmt::format("it is not in the cache ({}), and hearth is offline", cache_.root().string()));
    }

    const Remote remote(repository_, request_.token);
    Listing listing;
    try {
      listing = remote.list();
    } catch (const Error& error) {
      const auto model = find_cached(false);
      if (!model) fail_to_find(error.what());
      log_warning(fmt::format("using the cached {}, as {}", model->path.string(), error.what()));
      return *model;
    }
    return fetch(remote, listing);
  }

 private:
  [[noreturn]] void fail_to_find(const std::string& cause) const {
    if (request_.hub_only) fail("cannot get {}: {}", request_.name, cause);
    fail("{}: no such file or folder, and as a repository: {}", request_.name, cause);
  }

  ResolvedModel located(const std::string& commit, const Selection& selection) const {
    if (!selection.is_checkpoint) return {cache_.snapshot(commit) / selection.files[0]};
    if (wanted_.tag.empty()) return {cache_.snapshot(commit)};
    return {cache_.snapshot(commit), quant_from_name(wanted_.tag)};
  }

  // If `certain`, only what asking the hub would have chosen too; if not, the best that is there.
  std::optional<ResolvedModel> find_cached(bool certain) const {
    for (const std::string& commit : cache_.commits()) {
      const std::vector<std::string> present = cache_.present_paths(commit);
      const auto listed = certain ? cache_.listed_paths(commit) : std::nullopt;
      const Selection selection = select_files(listed.value_or(present), wanted_);
      const auto is_present = [&](const std::string& path) { return std::ranges::count(present, path) > 0; };
      if (selection.files.empty() || !std::ranges::all_of(selection.files, is_present)) continue;
      if (certain && !listed && !selection.is_first_choice) continue;
      try {
        ResolvedModel model = located(commit, selection);
        open_model(model.path);
        return model;
      } catch (const Error&) {
        continue;  // a shard is missing or cut short, which a download mends
      }
    }
    return std::nullopt;
  }

  ResolvedModel fetch(const Remote& remote, const Listing& listing) const {
    std::vector<std::string> paths;
    paths.reserve(listing.files.size());
    for (const auto& [path, file] : listing.files) paths.push_back(path);
    const Selection selection = select_files(paths, wanted_);
    if (selection.files.empty()) fail_to_select(paths);
    ResolvedModel model;
    try {
      model = located(listing.commit, selection);
    } catch (const Error& error) {
      fail("{} has no GGUF file for :{}, and its checkpoint cannot be loaded as that: {}", repository_,
           wanted_.tag, error.what());
    }

    cache_.note_paths(listing);
    for (const std::string& path : selection.files) {
      try {
        download(remote, cache_, listing, path);
      } catch (const Error& error) {
        fail("cannot download {} of {}: {}", path, repository_, error.what());
      }
    }
    cache_.set_main_commit(listing.commit);
    return model;
  }

  [[noreturn]] void fail_to_select(const std::vector<std::string>& paths) const {
    const std::vector<std::string> models = gguf_models(paths);
    const std::string& asked = wanted_.file.empty() ? wanted_.tag : wanted_.file;
    if (!models.empty()) {
      fail("{} has no file for {}; its models are:\n  {}", repository_, asked, fmt::join(models, "\n  "));
    }
    if (!wanted_.file.empty()) fail("{} has no file {}", repository_, asked);
    fail("{} holds neither a GGUF model nor a safetensors checkpoint", repository_);
  }

  const ModelRequest& request_;
  std::string repository_;
  Wanted wanted_;
  RepositoryCache cache_;
};

// Whether a name of the form owner/repo is more likely a mistyped path.
bool looks_local(const fs::path& name) {
  std::error_code unreadable;
  return name.extension() == ".gguf" || name.extension() == ".safetensors" ||
         (name.string().find(':') == std::string::npos && fs::is_directory(name.parent_path(), unreadable));
}

}  // namespace
}  // namespace hub

ResolvedModel resolve_model(const ModelRequest& request) {
  if (request.name.empty()) fail("the model's name is empty; give a file, a folder or owner/repo[:quant]");
  const auto address = hub::parse_address(request.name);
  if (!request.hub_only) {
    // Where it cannot be told, opening the path gives the reason.
    std::error_code unreadable;
    if (std::filesystem::exists(request.name, unreadable) || unreadable) return {request.name};
    if (!address)
      fail("{}: no such file or folder; a model on the hub is named owner/repo[:quant]", request.name);
    if (hub::looks_local(request.name)) {
      fail("{}: no such file or folder; if it is a repository on the hub, name it with -hf", request.name);
    }
  }
  if (!address) fail("{} is not a repository's name; write owner/repo or owner/repo:quant", request.name);
  return hub::Resolver(request, *address).resolve();
}

}  // namespace hearth
