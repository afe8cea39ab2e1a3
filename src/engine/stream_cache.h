#pragma once

#include "cache/cache_folder.h"
#include "engine/stream.h"

namespace hearth {

// How streams use the prefix tree: where they start, where they leave checkpoints, whom they wait for, and
// whether there is room for them.
class StreamCache {
 public:
  using Streams = std::span<const std::shared_ptr<Stream>>;

  StreamCache(Engine& engine, const SchedulerOptions& options);

  enum class Admission : uint8_t { Admitted, Follows, NoRoom };
  // Gives a stream its sequence, unless it had better wait for one of the running streams or for memory.
  Admission admit(Stream& stream, Streams running, PrefixTree::Match& match);

  void store(Stream& stream);
  // Frees about `bytes`, or something at least. Returns false if only running streams hold memory.
  bool free(size_t bytes);

  // Moves the writing of the cache folder along. Returns the seconds after which it wants another call, if
  // any.
  std::optional<double> tend_folder(bool is_idle);
  void save();

 private:
  size_t bytes_to_come(const Stream& stream) const;
  void plan_marks(Stream& stream, const PrefixTree::Match& match) const;
  bool find_leader(Stream& stream, Streams running) const;

  Engine& engine_;
  const SchedulerOptions& options_;
  PrefixTree tree_;
  std::optional<CacheFolder> folder_;
  Stopwatch since_store_;
  Stopwatch since_current_;  // since the folder was up to date, or a batch was started
};

}  // namespace hearth
