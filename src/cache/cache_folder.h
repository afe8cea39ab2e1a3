#pragma once

#include <atomic>
#include <filesystem>
#include <future>
#include <unordered_set>

#include "cache/prefix_tree.h"

namespace hearth {

// A copy of a prefix tree in files that only their owner may read, one for each segment. The thread that uses
// the tree calls it; another one writes.
class CacheFolder {
 public:
  // Files with another `stamp` are not read, but count towards `most_bytes`. Fails if the folder cannot be
  // written.
  CacheFolder(std::filesystem::path folder, size_t most_bytes, uint64_t stamp);
  CacheFolder(const CacheFolder&) = delete;
  CacheFolder& operator=(const CacheFolder&) = delete;
  ~CacheFolder() { stop_writing(); }

  // Fills an empty tree as far as memory allows, passing over damaged files.
  void load(PrefixTree& tree, CacheMemory& memory);

  bool is_current(const PrefixTree& tree) const { return !writer_.valid() && saved_clock_ == tree.clock(); }
  // Also unpins the pages of a writer that has finished.
  bool is_writing();
  // Starts to write some of what the folder lacks, which stays pinned meanwhile, and to remove what the tree
  // lacks.
  void start_writing(const PrefixTree& tree);
  // Waits for the file in progress and unpins the rest. Returns false if nothing was being written.
  bool stop_writing();
  void save_all(const PrefixTree& tree);

 private:
  std::filesystem::path path_of(uint64_t key) const;
  void write_batch();
  void remove_unwanted();
  void collect();

  std::filesystem::path folder_;
  size_t most_bytes_;
  uint64_t stamp_;
  uint64_t saved_clock_ = 0;
  // The writer has these to itself while it runs.
  std::unordered_set<uint64_t> written_;
  std::unordered_set<uint64_t> wanted_;
  size_t wanted_bytes_ = 0;
  std::vector<std::pair<uint64_t, Segment>> batch_;
  bool batch_is_all_ = false;  // that the folder lacked when it started
  uint64_t started_clock_ = 0;

  std::atomic<bool> stopping_ = false;
  std::future<void> writer_;
};

}  // namespace hearth
