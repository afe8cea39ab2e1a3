#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hub/listing.h"

namespace hearth::hub {

// The folder that holds the hub's cache and the stored token.
std::filesystem::path hub_home();

// One repository's part of the cache that huggingface_hub and llama.cpp use too.
class RepositoryCache {
 public:
  explicit RepositoryCache(const std::string& repository);

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path blob(const std::string& oid) const { return folder_ / "blobs" / oid; }
  std::filesystem::path lock(const std::string& oid) const {
    return root_ / ".locks" / folder_.filename() / (oid + ".lock");
  }

  // The commit that refs/main names, or "".
  std::string main_commit() const;
  void set_main_commit(const std::string& commit) const;

  // Of all snapshots: main's first, then the newest first.
  std::vector<std::string> commits() const;

  // The paths that are in a snapshot.
  std::vector<std::string> present_paths(const std::string& commit) const;

  // All paths that the hub has at a commit, if hearth has noted them.
  std::optional<std::vector<std::string>> listed_paths(const std::string& commit) const;
  void note_paths(const Listing& listing) const;

  // Makes a whole blob appear in a snapshot.
  void link(const std::string& commit, const std::string& path, const std::string& oid) const;

 private:
  std::filesystem::path note(const std::string& commit) const { return folder_ / ".hearth" / commit; }

  std::filesystem::path root_;
  std::filesystem::path folder_;
};

}  // namespace hearth::hub
