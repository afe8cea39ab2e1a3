#include "server/reply_job.h"

#include <atomic>
#include <deque>
#include <mutex>

#include "base/limits.h"
#include "base/log.h"
#include "server/text.h"

namespace hearth::server {
namespace {

// So that a stream that has fallen behind does not hold up the I/O thread.
constexpr size_t kEventsAtOnce = 16;

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// Carries events from the engine to the client. The engine's thread only queues them. Those of a stream are
// written on the I/O thread as they come; any other reply may be large, and is written on a worker at its
// end.
class ReplyJob : public std::enable_shared_from_this<ReplyJob> {
 public:
  ReplyJob(const Call& call, const std::vector<Request>& requests, std::shared_ptr<ReplyWriter> writer)
      : call_(call),
        writer_(std::move(writer)),
        is_stream_(call.body()["stream"].flag(false)),
        one_call_only_(!call.body()["parallel_tool_calls"].flag(true) ||
                       (call.body()["tool_choice"].is_object() &&
                        call.body()["tool_choice"]["disable_parallel_tool_use"].flag(false))),
        choices_each_(requests.front().choices),
        scores_each_(requests.front().logprobs ? 1 + requests.front().logprobs.value_or(0) : 0),
        choices_(requests.size() * choices_each_),
        is_muted_(choices_.size()),
        unfinished_(requests.size()) {
    call_.json.reset();
  }

  void start(std::vector<Request> requests) {
    try {
      for (size_t prompt = 0; prompt < requests.size(); ++prompt) submit(prompt, std::move(requests[prompt]));
    } catch (...) {
      cancel();
      throw;
    }
    Responder& responder = *call_.responder;
    const auto self = shared_from_this();
    if (is_stream_) {
      writer_->open(choices_);
      std::string opening = writer_->take_events();
      responder.open_stream([self] {
        self->writer_->keep_alive();
        self->flush();
      });
      responder.write(std::move(opening));
    }
    responder.on_abandoned([self] {
      self->is_abandoned_ = true;
      self->cancel();
      self->fail({503, "the server is shutting down, or the client has closed its side of the connection"});
    });
    release();
  }

 private:
  struct Queued {
    size_t prompt;
    Event event;
  };

  void submit(size_t prompt, Request request) {
    const size_t prompt_scores =
        request.prompt_logprobs ? request.choices * (1 + request.logprobs.value_or(0)) : 0;
    tickets_.push_back(call_.model->service().submit(
        std::move(request),
        [self = shared_from_this(), prompt](Event event) { self->queue(prompt, std::move(event)); }));
    const std::lock_guard lock(mutex_);
    scores_ += tickets_.back().prompt_tokens * prompt_scores;
    check_scores();
  }

  void cancel() const {
    for (const Ticket& ticket : tickets_) ticket.cancel();
  }

  void check_scores() const {
    if (scores_ <= limits::kReplyScores) return;
    hearth::fail("the reply would exceed the limit of {} logprobs; ask for fewer", limits::kReplyScores);
  }

  size_t scores_in(const Event& event) const {
    const auto* output = std::get_if<Output>(&event);
    return output == nullptr ? 0 : output->tokens.size() * scores_each_;
  }

  void queue(size_t prompt, Event event) {
    const std::lock_guard lock(mutex_);
    scores_ += scores_in(event);
    if (const auto* finished = std::get_if<Finished>(&event); finished && finished->last) --unfinished_;
    has_failed_ = has_failed_ || std::holds_alternative<Failed>(event) || scores_ > limits::kReplyScores;
    queued_.push_back({prompt, std::move(event)});
    schedule();
  }

  // With the mutex held.
  void schedule() {
    const bool is_due = is_stream_ || has_failed_ || unfinished_ == 0;
    if (is_held_ || queued_.empty() || !is_due) return;
    is_held_ = true;
    Task task = [self = shared_from_this()] { self->deliver(); };
    is_stream_ ? call_.responder->post(std::move(task)) : call_.workers->post(std::move(task));
  }

  void release() {
    const std::lock_guard lock(mutex_);
    is_held_ = false;
    schedule();
  }

  void deliver() {
    try {
      std::unique_lock lock(mutex_);
      check_scores();
      std::vector<Queued> events;
      for (; !queued_.empty() && (!is_stream_ || events.size() < kEventsAtOnce); queued_.pop_front()) {
        scores_ -= scores_in(events.emplace_back(std::move(queued_.front())).event);
      }
      const bool is_last = unfinished_ == 0 && queued_.empty();
      lock.unlock();

      for (Queued& queued : events) take(queued.prompt * choices_each_, queued.event);
      if (is_last) return finish();
      flush();
      release();
    } catch (...) {
      cancel();
      fail(current_problem());
    }
  }

  // `first` is the place of the prompt's first choice.
  void take(size_t first, Event& event) {
    std::visit(Overloaded{
                   [&](const Started& started) {
                     if (is_stream_) writer_->start(started);
                   },
                   [&](const PromptProgress& progress) {
                     if (is_stream_) writer_->advance(first, progress);
                   },
                   [&](const PromptScores& scores) {
                     for (size_t i = 0; i < choices_each_; ++i)
                       choices_[first + i].prompt_scores = scores.tokens;
                   },
                   [&](Output& output) { add(first + output.choice, output); },
                   [&](const Finished& finished) {
                     const size_t index = first + finished.choice;
                     choices_[index].end = finished;
                     if (is_stream_) writer_->finish(index, choices_[index]);
                   },
                   [&](const Failed& failed) { throw StatusError(500, failed.message); },
               },
               event);
  }

  void add(size_t index, Output& output) {
    if (is_abandoned_) return;
    Choice& choice = choices_[index];
    size_t calls = choice.message.tool_calls.size();
    for (ReplyDelta& delta : std::exchange(output.deltas, {})) {
      if (delta.kind == ReplyDelta::Kind::Call) {
        if (one_call_only_ && calls++ > 0) is_muted_[index] = true;
        delta.call_id = random_id("call_");  // the ids that models write do repeat
      }
      if (!is_muted_[index]) output.deltas.push_back(std::move(delta));
    }
    append(choice.message, output.deltas);
    is_stream_ ? writer_->add(index, choice, output) : choice.outputs.push_back(std::move(output));
  }

  void flush() { call_.responder->write(writer_->take_events()); }

  void finish() {
    const Usage usage(choices_);
    const Timings& timings = usage.timings;
    log_info(fmt::format("{} on {}: {} prompt tokens ({} cached) in {:.2f} s, {} generated in {:.2f} s{}",
                         call_.path, call_.model->name, usage.prompt_tokens, timings.cached_tokens,
                         timings.prompt_seconds, timings.reply_tokens, timings.reply_seconds,
                         choices_.back().end.reason == Finish::Cancelled ? ", cancelled" : ""));
    call_.model.reset();  // so that it counts as idle by the time the client asks for another
    if (!is_stream_) return call_.responder->send(writer_->whole(choices_));
    writer_->close(choices_);
    flush();
    call_.responder->close_stream();
  }

  void fail(const Problem& problem) {
    if (!is_stream_) return call_.responder->send(error_response(problem, call_.dialect));
    writer_->fail(problem);
    flush();
    call_.responder->close_stream();
  }

  Call call_;
  const std::shared_ptr<ReplyWriter> writer_;
  const bool is_stream_;
  const bool one_call_only_;
  const size_t choices_each_;
  const size_t scores_each_;  // that a token adds to what waits to be written
  std::vector<Ticket> tickets_;
  std::vector<Choice> choices_;
  std::vector<bool> is_muted_;  // for each choice: it has begun a call too many
  std::atomic<bool> is_abandoned_ = false;

  std::mutex mutex_;  // for what follows
  std::deque<Queued> queued_;
  size_t unfinished_;
  size_t scores_ = 0;
  bool has_failed_ = false;
  bool is_held_ = true;  // no delivery may start: before the stream opens, during one, and after the end
};

}  // namespace

void start_reply(const Call& call, std::vector<Request> requests,
                 const std::shared_ptr<ReplyWriter>& writer) {
  const auto job = std::make_shared<ReplyJob>(call, requests, writer);
  job->start(std::move(requests));
}

}  // namespace hearth::server
