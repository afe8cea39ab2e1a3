#include "engine/stream_cache.h"

#include <algorithm>

#include "base/token_span.h"
#include "engine/budget.h"

namespace hearth {
namespace {

// Computing fewer tokens again is cheaper than a checkpoint, which ends a step, or than waiting for another
// stream.
constexpr size_t kLeastSaving = 32;
constexpr size_t kCheckpointInterval = 4096;
// A stream is admitted if there is room for this much of every reply. Longer ones may have to be parked.
constexpr size_t kExpectedReply = 256;
// A server that is never quiet saves after so many times the usual delay.
constexpr double kBusyDelays = 12;
constexpr double kWriterPollSeconds = 0.02;

}  // namespace

StreamCache::StreamCache(Engine& engine, const SchedulerOptions& options)
    : engine_(engine), options_(options), tree_(engine.cache()) {
  if (options.cache_folder.empty()) return;
  folder_.emplace(options.cache_folder, options.cache_folder_bytes, engine.stamp())
      .load(tree_, engine.cache());
}

size_t StreamCache::bytes_to_come(const Stream& stream) const {
  const size_t reply = std::min(stream.job.max_tokens - stream.timings.reply_tokens, kExpectedReply);
  const size_t bytes =
      engine_.budget().cache_bytes(std::min(stream.wanted().size() + reply, engine_.context()));
  return bytes - std::min(bytes, stream.running.value().bytes());
}

StreamCache::Admission StreamCache::admit(Stream& stream, Streams running, PrefixTree::Match& match) {
  const std::shared_ptr<Stream> leader = stream.leader.lock();
  if (leader && !leader->has_read_prompt && leader->stored < stream.awaited) return Admission::Follows;
  match = tree_.resume(stream.job.scope, stream.wanted(), stream.most_cached(),
                       stream.running.emplace(engine_.new_sequence()));
  const bool follows = find_leader(stream, running);
  size_t bytes = engine_.cache().pinned_bytes() + bytes_to_come(stream);
  for (const auto& other : running) bytes += bytes_to_come(*other);
  if (follows || (!running.empty() && bytes > engine_.cache().capacity_bytes())) {
    stream.running.reset();
    return follows ? Admission::Follows : Admission::NoRoom;
  }
  plan_marks(stream, match);
  return Admission::Admitted;
}

// A leader is about to compute, or has just computed, tokens that the stream would compute too.
bool StreamCache::find_leader(Stream& stream, Streams running) const {
  const std::span<const Token> wanted = stream.wanted().first(stream.most_cached());
  size_t longest = stream.position() + kLeastSaving - 1;
  std::shared_ptr<Stream> leader;
  for (const auto& other : running) {
    if (other->job.scope != stream.job.scope || other->has_read_prompt) continue;
    size_t shared = common_prefix(wanted, other->tokens);
    if (engine_.cache().needs_checkpoints()) {
      // One of its own marks may do, and saves it a step.
      const auto mark = std::ranges::upper_bound(other->marks, shared);
      if (mark != other->marks.begin() && mark[-1] + kLeastSaving > shared) shared = mark[-1];
      if (shared <= other->position()) continue;
    }
    if (shared <= std::max(longest, other->stored)) continue;
    longest = shared;
    leader = other;
  }
  if (!leader) return false;
  leader->add_mark(longest);
  stream.leader = leader;
  stream.awaited = longest;
  return true;
}

void StreamCache::plan_marks(Stream& stream, const PrefixTree::Match& match) const {
  const size_t size = stream.job.prompt->size();
  if (!engine_.cache().needs_checkpoints()) return stream.add_mark(size);
  std::vector<size_t> points = stream.job.turning_points;
  if (match.differs) points.push_back(match.common);
  for (size_t point = kCheckpointInterval; point + kCheckpointInterval / 4 < size;
       point += kCheckpointInterval) {
    points.push_back(point);
  }
  std::ranges::sort(points);
  // Marks up to the start only keep their checkpoints from looking unused.
  stream.add_mark(match.resumed);
  size_t last = match.resumed;
  for (const size_t point : points) {
    if (point > match.resumed && (point < last + kLeastSaving || point >= size)) continue;
    stream.add_mark(point);
    last = std::max(last, point);
  }
}

void StreamCache::store(Stream& stream) {
  tree_.store(stream.job.scope, stream.sequence(), stream.marks);
  stream.stored = stream.position();
  since_store_.lap();
}

bool StreamCache::free(size_t bytes) {
  return tree_.evict(bytes, false) || (folder_ && folder_->stop_writing()) || tree_.evict(bytes, true);
}

std::optional<double> StreamCache::tend_folder(bool is_idle) {
  if (!folder_) return std::nullopt;
  if (folder_->is_writing()) return kWriterPollSeconds;
  if (folder_->is_current(tree_)) {
    since_current_.lap();
    return std::nullopt;
  }
  const double delay = options_.save_delay_seconds;
  const double wait =
      is_idle ? delay - since_store_.seconds() : kBusyDelays * delay - since_current_.seconds();
  if (wait > 0) return wait;
  folder_->start_writing(tree_);
  since_current_.lap();
  return kWriterPollSeconds;
}

void StreamCache::save() {
  if (folder_) folder_->save_all(tree_);
}

}  // namespace hearth
