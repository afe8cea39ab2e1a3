#include "cache/cache_folder.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/shared_file.h"
#include "cache/segment_file.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

// One batch pins this much, and at least one segment.
constexpr size_t kBatchBytes = 256 * limits::kMiB;
constexpr const char* kLockName = "hearth.lock";

// A file named STAMP-KEY.kv, or such a file that was never finished. No other file is ever touched.
struct CacheFile {
  fs::path path;
  uint64_t stamp = 0;
  uint64_t key = 0;
  bool is_whole = false;
  size_t bytes = 0;
  fs::file_time_type time = {};
};

std::vector<CacheFile> list_files(const fs::path& folder) {
  std::vector<CacheFile> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    CacheFile file{entry.path()};
    const auto parse = [&](size_t at, uint64_t& value) {
      return std::from_chars(name.data() + at, name.data() + at + 16, value, 16).ptr == name.data() + at + 16;
    };
    if (name.size() < 33 || !parse(0, file.stamp) || name[16] != '-' || !parse(17, file.key)) continue;
    file.is_whole = name.substr(33) == ".kv";
    std::error_code error;
    file.bytes = entry.file_size(error);
    if (!error) file.time = entry.last_write_time(error);
    if (!error && (file.is_whole || name.substr(33) == ".kv.new")) files.push_back(std::move(file));
  }
  return files;
}

}  // namespace

CacheFolder::CacheFolder(fs::path folder, size_t most_bytes, uint64_t stamp)
    : folder_(std::move(folder)), most_bytes_(most_bytes), stamp_(stamp) {
  std::error_code ignored;
  const bool is_new = !fs::exists(folder_, ignored);
  const FileLock lock(folder_ / kLockName, [] {});
  if (is_new) fs::permissions(folder_, fs::perms::owner_all, ignored);
  fs::permissions(folder_ / kLockName, fs::perms::owner_read | fs::perms::owner_write, ignored);
}

fs::path CacheFolder::path_of(uint64_t key) const {
  return folder_ / fmt::format("{:016x}-{:016x}.kv", stamp_, key);
}

void CacheFolder::load(PrefixTree& tree, CacheMemory& memory) {
  const FileLock lock(folder_ / kLockName, [] {});
  size_t damaged = 0;
  const auto with_file = [&](uint64_t key, const auto& use) {
    try {
      use(MappedFile(path_of(key)).bytes());
    } catch (const Error& error) {
      if (damaged++ == 0) log_warning(fmt::format("ignoring {}: {}", path_of(key).string(), error.what()));
    }
  };
  std::vector<std::pair<uint64_t, uint64_t>> ranked_keys;
  for (const CacheFile& file : list_files(folder_)) {
    if (file.stamp != stamp_ || !file.is_whole) continue;
    with_file(file.key,
              [&](std::string_view bytes) { ranked_keys.emplace_back(segment_rank(bytes), file.key); });
  }
  std::ranges::sort(ranked_keys);
  for (const auto& ranked : ranked_keys) {
    with_file(ranked.second, [&](std::string_view bytes) {
      const std::optional<Segment> segment = read_segment(bytes, stamp_, memory);
      if (segment) tree.store(*segment);
      written_.insert(ranked.second);
    });
  }
  saved_clock_ = tree.clock();
  if (damaged > 1) log_warning(fmt::format("ignoring {} more damaged cache files", damaged - 1));
  if (memory.used_bytes() == 0) return;
  log_info(fmt::format("restored {} of cache from {}", format_bytes(memory.used_bytes()), folder_.string()));
}

void CacheFolder::start_writing(const PrefixTree& tree) {
  wanted_.clear();
  wanted_bytes_ = 0;
  batch_is_all_ = true;
  started_clock_ = tree.clock();
  size_t batch_bytes = 0;
  tree.for_each_segment([&](uint64_t key, size_t bytes, const std::function<Segment()>& make) {
    if (wanted_bytes_ + bytes + kSegmentFileOverhead > most_bytes_) return false;
    wanted_bytes_ += bytes + kSegmentFileOverhead;
    wanted_.insert(key);
    if (written_.contains(key)) return true;
    batch_is_all_ = batch_bytes < kBatchBytes;
    if (batch_is_all_) batch_.emplace_back(key, make());
    batch_bytes += bytes;
    return true;
  });
  stopping_ = false;
  writer_ = std::async(std::launch::async, [this] { write_batch(); });
}

// Makes room first, so that the folder is never over its limit. Other models' files go as needed, the oldest
// first.
void CacheFolder::remove_unwanted() {
  std::vector<CacheFile> files = list_files(folder_);
  std::ranges::sort(files, std::greater(), &CacheFile::time);
  size_t bytes = wanted_bytes_;
  std::unordered_set<uint64_t> kept;
  for (const CacheFile& file : files) {
    const bool is_own = file.stamp == stamp_;
    if (!is_own && file.is_whole) bytes += file.bytes;
    if (!file.is_whole || (is_own ? !wanted_.contains(file.key) : bytes > most_bytes_)) {
      fs::remove(file.path);
    } else if (is_own && written_.contains(file.key)) {
      kept.insert(file.key);
    }
  }
  written_ = std::move(kept);
}

void CacheFolder::write_batch() {
  try {
    const FileLock lock(folder_ / kLockName, [] {});
    remove_unwanted();
    for (const auto& [key, segment] : batch_) {
      if (stopping_) {
        batch_is_all_ = false;
        break;
      }
      write_segment(path_of(key), stamp_, segment);
      written_.insert(key);
    }
  } catch (const std::exception& error) {
    log_warning(fmt::format("the cache is not saved: {}", error.what()));
    batch_is_all_ = true;  // it is tried again when the tree has changed
  }
}

void CacheFolder::collect() {
  writer_.get();
  batch_.clear();
  if (batch_is_all_) saved_clock_ = started_clock_;
}

bool CacheFolder::is_writing() {
  if (writer_.valid() && writer_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) collect();
  return writer_.valid();
}

bool CacheFolder::stop_writing() {
  if (!writer_.valid()) return false;
  stopping_ = true;
  collect();
  return true;
}

void CacheFolder::save_all(const PrefixTree& tree) {
  stop_writing();
  while (!is_current(tree)) {
    start_writing(tree);
    collect();
  }
}

}  // namespace hearth
