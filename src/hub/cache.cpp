#include "hub/cache.h"

#include <algorithm>
#include <sstream>
#include <tuple>

#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/shared_file.h"

namespace hearth::hub {
namespace {

namespace fs = std::filesystem;

fs::path cache_root() {
  const std::string root = environment({"LLAMA_CACHE", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  if (!root.empty()) return expand_home(root);
  if (hub_home().empty()) fail("there is no folder to keep models in: set HOME or HF_HUB_CACHE");
  return hub_home() / "hub";
}

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

}  // namespace

fs::path hub_home() {
  const std::string home = environment({"HF_HOME"});
  const std::string caches = user_folder("XDG_CACHE_HOME", ".cache");
  return expand_home(home.empty() && !caches.empty() ? caches + "/huggingface" : home);
}

RepositoryCache::RepositoryCache(const std::string& repository) : root_(cache_root()) {
  std::string name = "models--" + repository;
  folder_ = root_ / name.replace(name.find('/'), 1, "--");
}

std::string RepositoryCache::main_commit() const {
  const fs::path path = folder_ / "refs/main";
  const std::string commit = is_file(path) ? read_file(path).substr(0, kSha1Digits) : "";
  return is_hex(commit, kSha1Digits) ? commit : "";
}

void RepositoryCache::set_main_commit(const std::string& commit) const {
  if (main_commit() != commit) replace_file(folder_ / "refs/main", commit);
}

std::vector<std::string> RepositoryCache::commits() const {
  const std::string main = main_commit();
  std::vector<std::tuple<bool, fs::file_time_type, std::string>> found;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_ / "snapshots", absent)) {
    const std::string commit = entry.path().filename().string();
    if (entry.is_directory(absent)) found.emplace_back(commit == main, entry.last_write_time(absent), commit);
  }
  std::sort(found.rbegin(), found.rend());
  std::vector<std::string> commits;
  commits.reserve(found.size());
  for (const auto& entry : found) commits.push_back(std::get<std::string>(entry));
  return commits;
}

std::vector<std::string> RepositoryCache::present_paths(const std::string& commit) const {
  std::vector<std::string> paths;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(snapshot(commit), absent)) {
    if (is_file(entry)) paths.push_back(entry.path().lexically_relative(snapshot(commit)).generic_string());
  }
  return paths;
}

std::optional<std::vector<std::string>> RepositoryCache::listed_paths(const std::string& commit) const {
  if (!is_file(note(commit))) return std::nullopt;
  std::vector<std::string> paths;
  std::istringstream lines(read_file(note(commit)));
  for (std::string line; std::getline(lines, line);) paths.push_back(line);
  return paths;
}

void RepositoryCache::note_paths(const Listing& listing) const {
  if (is_file(note(listing.commit))) return;
  std::string lines;
  for (const auto& [path, file] : listing.files) lines += path + "\n";
  replace_file(note(listing.commit), lines);
}

void RepositoryCache::link(const std::string& commit, const std::string& path, const std::string& oid) const {
  const fs::path entry = snapshot(commit) / path;
  create_folder_of(entry);
  std::error_code error;
  fs::remove(entry, error);  // a link whose blob was deleted
  fs::create_symlink(blob(oid).lexically_relative(entry.parent_path()), entry, error);
  if (error) publish_file(blob(oid), entry);  // a file system without links, such as exFAT
}

}  // namespace hearth::hub
