#include "engine/batch.h"

#include <algorithm>
#include <cmath>

#include "engine/scores.h"
#include "models/model.h"

namespace hearth {
namespace {

// A slice has at least this many rows, however slow they are.
constexpr size_t kLeastSliceRows = 4;

}  // namespace

Batch::Batch(Engine& engine, const SchedulerOptions& options, ModelDrafter* model_drafter)
    : engine_(engine), options_(options), model_drafter_(model_drafter), row_work_(engine.model().plan) {}

void Batch::compose(std::span<const std::shared_ptr<Stream>> streams) {
  generating_.clear();
  reading_.clear();
  feeds_.clear();
  parts_.clear();
  rows_ = outputs_ = 0;
  generating_work_ = prompt_work_ = 0;
  for (const auto& stream : streams)
    (stream->is_generating() ? generating_ : reading_).push_back(stream.get());
  choose_drafts();
  add_generating();
  add_prompts();
}

void Batch::add(Stream& stream, std::span<const Token> tokens, size_t outputs, bool has_drafts) {
  feeds_.push_back(
      {.sequence = &stream.sequence(), .tokens = tokens, .outputs = outputs, .has_drafts = has_drafts});
  parts_.push_back({&stream, stream.position(), outputs_});
  rows_ += tokens.size();
  outputs_ += outputs;
}

void Batch::choose_drafts() {
  // Every stream keeps an output, and those with a prompt some rows.
  const size_t room =
      std::min(engine_.step_outputs(), engine_.step_rows()) - generating_.size() - reading_.size();
  const size_t most_rows = reading_.empty() ? room : room / 2;
  const auto choose = [&] {
    drafts_.clear();
    for (Stream* stream : generating_) {
      drafts_.push_back(&stream->drafter.value().choose());
      drafts_.back()->row_work = row_work_.at(stream->position(), true);
    }
    return choose_lengths(drafts_, most_rows, options_.drafts, generating_cost_);
  };
  const Outlook outlook = choose();
  if (model_drafter_ == nullptr || generating_.empty()) return;
  model_drafter_->draft(generating_, most_rows, outlook, generating_cost_);
  choose();
}

void Batch::add_generating() {
  for (size_t index = 0; index < generating_.size(); ++index) {
    Stream& stream = *generating_[index];
    const Draft& draft = *drafts_[index];
    stream.fed.assign(1, stream.tokens.back());
    for (size_t at = 0; at < draft.length; ++at) stream.fed.push_back(draft.guesses[at].token);
    add(stream, stream.fed, stream.fed.size(), draft.length > 0);
    generating_work_ += draft.row_work * static_cast<double>(stream.fed.size());
  }
}

void Batch::add_prompts() {
  // Every other step serves the shortest prompts, so that neither they nor the oldest wait for long.
  shortest_first_ = !shortest_first_;
  if (shortest_first_) std::ranges::stable_sort(reading_, {}, &Stream::unread);
  double most_work = INFINITY;
  if (!generating_.empty() || engine_.held_up_others()) {
    // Where a step is slow anyway, prompts still get half of the time.
    const double step_seconds =
        generating_cost_.is_measured() ? generating_cost_.seconds(generating_work_) : 0;
    most_work = std::max(options_.slice_seconds, step_seconds) / prompt_seconds_per_work_;
  }
  const size_t least_rows = rows_ + kLeastSliceRows;
  for (Stream* stream : reading_) {
    const size_t position = stream->position();
    size_t most = std::min(stream->unread(), engine_.step_rows() - rows_);
    if (stream->is_scoring() || outputs_ == engine_.step_outputs()) {
      most = std::min(most, engine_.step_outputs() - outputs_);
    }
    // A checkpoint can be taken only between steps.
    const auto mark = std::ranges::upper_bound(stream->marks, position);
    if (mark != stream->marks.end() && engine_.cache().needs_checkpoints())
      most = std::min(most, *mark - position);
    size_t count = 0;
    for (; count < most && (prompt_work_ < most_work || rows_ + count < least_rows); ++count) {
      prompt_work_ += row_work_.at(position + count, stream->is_scoring());
    }
    if (count == 0) continue;
    const size_t outputs = stream->is_scoring() ? count : count == stream->unread() ? 1 : 0;
    add(*stream, std::span(stream->tokens).subspan(position, count), outputs, false);
  }
}

void Batch::run() {
  double seconds = engine_.step(feeds_);
  score_prompts();
  draw_tokens();
  const Stopwatch stopwatch;
  for (size_t index = 0; index < feeds_.size(); ++index) {
    Stream& stream = *parts_[index].stream;
    if (!feeds_[index].has_drafts || stream.error) continue;
    engine_.accept(stream.sequence(), stream.tokens.size() - 1 - parts_[index].position);
  }
  seconds += stopwatch.seconds();
  learn_cost(seconds);
}

void Batch::score_prompts() {
  for (const Part& part : parts_) {
    Stream& stream = *part.stream;
    if (!stream.is_scoring()) continue;
    // The row at a position scores the token after it.
    std::vector<ScoredToken>& scores = stream.prompt_scores;
    scores.resize(std::min(stream.position() + 1, stream.tokens.size()));
    scores[0].token = stream.tokens[0];
    const std::span<ScoredToken> fresh = std::span(scores).subspan(part.position + 1);
    engine_.for_each(fresh.size(), [&](size_t row) {
      fresh[row] = score(engine_.logits(part.first_output + row), stream.tokens[part.position + 1 + row],
                         stream.job.logprobs.value_or(0));
    });
    if (std::ranges::any_of(fresh, [](const ScoredToken& token) { return !std::isfinite(token.logprob); })) {
      stream.error = "the model gave logits that are NaN or infinite, so its weights are damaged";
    }
  }
}

void Batch::draw_tokens() {
  drawing_.clear();
  for (size_t index = 0; index < parts_.size(); ++index) {
    Stream& stream = *parts_[index].stream;
    if (stream.position() < stream.tokens.size() || stream.error) continue;
    if (stream.job.max_tokens == 0) {
      stream.finish = Finish::TokenLimit;
    } else {
      drawing_.push_back(index);
    }
  }
  engine_.for_each(drawing_.size(), [&](size_t unit) {
    const Feed& feed = feeds_[drawing_[unit]];
    const Part& part = parts_[drawing_[unit]];
    const size_t count = feed.has_drafts ? feed.outputs : 1;
    part.stream->draw(engine_, part.first_output + feed.outputs - count, count);
  });
}

void Batch::learn_cost(double seconds) {
  if (prompt_work_ == 0) return generating_cost_.observe(generating_work_, seconds);
  // A few rows beside a whole step's fixed cost say little.
  if (prompt_seconds_per_work_ != 0 && prompt_work_ < generating_work_ / 4) return;
  const double generating = generating_cost_.is_measured() ? generating_cost_.seconds(generating_work_) : 0;
  const double measured = std::max(seconds - generating, seconds / 2) / prompt_work_;
  prompt_seconds_per_work_ =
      prompt_seconds_per_work_ == 0 ? measured : (prompt_seconds_per_work_ + measured) / 2;
}

}  // namespace hearth
