#include "engine/scheduler.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "engine/batch.h"
#include "engine/stream_cache.h"

namespace hearth {

class Scheduler::Loop {
 public:
  Loop(Engine& engine, SchedulerOptions options, Engine* draft_engine)
      : engine_(engine),
        options_(std::move(options)),
        most_running_(std::min({options_.parallel, engine.step_outputs(), engine.step_rows()})),
        cache_(engine, options_),
        model_drafter_(make_model_drafter(engine, draft_engine, options_.drafts)),
        batch_(engine, options_, model_drafter_.get()),
        drafts_(options_.drafts) {
    publish_counters();
    thread_ = std::thread([this] { run(); });
  }

  ~Loop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

  void submit(std::vector<Job> jobs) {
    Queue streams;
    for (Job& job : jobs) {
      Stream& stream = *streams.emplace_back(std::make_shared<Stream>(std::move(job)));
      if (streams.size() == 1) {
        stream.job.use_cache &= options_.keep_cache;
        continue;
      }
      stream.job.use_cache = true;
      stream.leader = streams.front();
      stream.awaited = SIZE_MAX;
    }
    {
      const std::lock_guard lock(mutex_);
      inbox_.splice(inbox_.end(), streams);
    }
    wake_.notify_one();
  }

  Counters counters() const {
    const std::lock_guard lock(mutex_);
    Counters counters = published_;
    counters.waiting += inbox_.size();
    return counters;
  }

 private:
  using Queue = std::list<std::shared_ptr<Stream>>;

  void run() {
    for (bool stopping = false; !stopping;) {
      stopping = receive();
      const auto cancel = [&](const std::shared_ptr<Stream>& stream) {
        if (stopping || stream->is_cancelled()) stream->finish = Finish::Cancelled;
      };
      std::ranges::for_each(running_, cancel);
      std::ranges::for_each(waiting_, cancel);
      retire();
      admit();
      publish_counters();
      step();
      retire();
      if (model_drafter_) model_drafter_->keep_up(running_);
    }
    cache_.save();
  }

  // Sleeps while there is nothing to do. Returns whether to stop.
  bool receive() {
    const bool is_idle = running_.empty() && waiting_.empty();
    const std::optional<double> seconds = cache_.tend_folder(is_idle);
    std::unique_lock lock(mutex_);
    const auto has_news = [&] { return stopping_ || !inbox_.empty(); };
    if (is_idle && seconds) wake_.wait_for(lock, std::chrono::duration<double>(*seconds), has_news);
    if (is_idle && !seconds) wake_.wait(lock, has_news);
    published_.waiting += inbox_.size();
    waiting_.splice(waiting_.end(), inbox_);
    return stopping_;
  }

  // In order of arrival, so that small requests cannot keep a large one out.
  void admit() {
    for (auto next = waiting_.begin();
         next != waiting_.end() && running_.size() < most_running_ && !is_full_;) {
      Stream& stream = **next;
      try {
        PrefixTree::Match match;
        const StreamCache::Admission admission = cache_.admit(stream, running_, match);
        if (admission == StreamCache::Admission::NoRoom) break;
        if (admission == StreamCache::Admission::Admitted) {
          if (!stream.has_started()) start(stream, match);
          running_.push_back(*next);
          next = waiting_.erase(next);
          continue;
        }
      } catch (const std::exception& failure) {
        stream.error = failure.what();
      }
      ++next;
    }
  }

  void start(Stream& stream, const PrefixTree::Match& match) {
    const bool uses_cache = stream.most_cached() > 0;
    stream.sampler.emplace(stream.job.sampling, engine_.vocabulary());
    stream.tokens = *stream.job.prompt;
    stream.drafter = drafts_.begin(stream.job.scope, stream.tokens);
    stream.timings.cached_tokens = match.resumed;
    stream.stopwatch.lap();
    stream.job.recipient->start(match.resumed,
                                match.differs && uses_cache ? std::optional(match.common) : std::nullopt);
  }

  void step() {
    if (running_.empty()) return;
    try {
      make_room();
      batch_.run();
    } catch (const std::exception& failure) {
      // The system has less memory than it had.
      if (running_.size() > 1) return park_newest();
      running_.back()->error = failure.what();
      return;
    }
    ++counters_.steps;
    for (const Batch::Part& part : batch_.parts()) {
      if (!part.stream->error) report(*part.stream);
    }
  }

  void make_room() {
    batch_.compose(running_);
    while (const size_t lacking = batch_.lacking_bytes()) {
      if (cache_.free(lacking)) continue;
      if (running_.size() == 1) return;
      park_newest();
      batch_.compose(running_);
    }
  }

  // What it has computed stays in the tree for as long as the others leave room.
  void park_newest() {
    Stream& stream = *running_.back();
    cache_.store(stream);
    release(stream);
    stream.drafter.value().draft().length = 0;
    waiting_.push_front(std::move(running_.back()));
    running_.pop_back();
    is_full_ = true;
    ++counters_.times_parked;
  }

  void release(Stream& stream) {
    stream.running.reset();
    if (model_drafter_) model_drafter_->release(stream);
  }

  void report(Stream& stream) {
    Recipient& recipient = *stream.job.recipient;
    const size_t position = stream.position();
    if (!stream.has_read_prompt) {
      const auto mark =
          std::ranges::upper_bound(stream.marks, std::max(stream.stored, stream.timings.cached_tokens));
      if (mark != stream.marks.end() && *mark <= position) cache_.store(stream);
      stream.timings.prompt_tokens =
          std::max(position, stream.timings.cached_tokens) - stream.timings.cached_tokens;
      stream.timings.prompt_seconds = stream.stopwatch.seconds();
      recipient.progress(position, stream.timings.prompt_seconds);
      if (position < stream.job.prompt->size()) return;
      if (stream.is_scoring()) recipient.take_prompt_scores(std::move(stream.prompt_scores));
      stream.has_read_prompt = true;
      stream.stopwatch.lap();
    }
    recipient.flush();
  }

  void retire() {
    Queue ended;
    const auto take = [&](const std::shared_ptr<Stream>& stream) {
      if (stream->has_ended()) ended.push_back(stream);
      return stream->has_ended();
    };
    if (std::erase_if(running_, take) > 0) is_full_ = false;
    std::erase_if(waiting_, take);
    if (ended.empty()) return;
    for (const auto& stream : ended) wind_up(*stream);
    publish_counters();
    for (const auto& stream : ended) {
      Recipient& recipient = *stream->job.recipient;
      stream->error ? recipient.fail(*stream->error)
                    : recipient.finish(stream->finish.value(), stream->timings);
    }
  }

  void wind_up(Stream& stream) {
    Timings& timings = stream.timings;
    if (stream.has_read_prompt) timings.reply_seconds = stream.stopwatch.seconds();
    if (stream.running && !stream.error) cache_.store(stream);
    release(stream);
    if (stream.drafter && !stream.error) {
      const size_t answer_begin = stream.job.prompt->size() + stream.job.recipient->answer_begin();
      timings.drafts =
          drafts_.end(std::move(*stream.drafter), std::span(stream.tokens).subspan(answer_begin));
    }
    counters_.totals += timings;
  }

  void publish_counters() {
    counters_.running = running_.size();
    counters_.waiting = waiting_.size();
    counters_.cache_bytes = engine_.cache().used_bytes();
    counters_.cache_capacity_bytes = engine_.cache().capacity_bytes();
    const std::lock_guard lock(mutex_);
    published_ = counters_;
  }

  Engine& engine_;
  const SchedulerOptions options_;
  const size_t most_running_;
  StreamCache cache_;
  std::unique_ptr<ModelDrafter> model_drafter_;  // may be null
  Batch batch_;
  DraftMemory drafts_;
  std::vector<std::shared_ptr<Stream>> running_;  // the oldest first
  Queue waiting_;
  bool is_full_ = false;  // a stream was parked, and none has ended since
  Counters counters_;

  mutable std::mutex mutex_;  // guards the next three
  Queue inbox_;
  Counters published_;
  bool stopping_ = false;
  std::condition_variable wake_;
  std::thread thread_;
};

Scheduler::Scheduler(Engine& engine, const SchedulerOptions& options, Engine* draft_engine)
    : loop_(std::make_unique<Loop>(engine, options, draft_engine)) {}

Scheduler::~Scheduler() = default;

void Scheduler::submit(std::vector<Job> jobs) { loop_->submit(std::move(jobs)); }

Counters Scheduler::counters() const { return loop_->counters(); }

}  // namespace hearth
