#include "engine/stream.h"

#include <algorithm>

#include "engine/scores.h"

namespace hearth {

// Never all of them: reading the last token is what gives the logits.
size_t Stream::most_cached() const {
  if (is_scoring()) return std::max<size_t>(prompt_scores.size(), 1) - 1;
  return job.use_cache || has_started() ? wanted().size() - 1 : 0;
}

size_t Stream::draft_room(size_t context) const {
  return job.use_drafts ? std::min(job.max_tokens - timings.reply_tokens, context - tokens.size()) - 1 : 0;
}

void Stream::add_mark(size_t mark) {
  const auto place = std::ranges::lower_bound(marks, mark);
  if (place == marks.end() || *place != mark) marks.insert(place, mark);
}

void Stream::draw_one(std::span<float> logits, size_t context) {
  if (job.logprobs) raw_logits_.assign(logits.begin(), logits.end());
  job.recipient->mask(logits);
  const Token token = sampler.value().sample(logits, tokens);
  tokens.push_back(token);
  ++timings.reply_tokens;
  finish = job.recipient->take(job.logprobs ? score(raw_logits_, token, *job.logprobs) : ScoredToken{token});
  if (!finish && timings.reply_tokens == job.max_tokens) finish = Finish::TokenLimit;
  if (!finish && tokens.size() == context) finish = Finish::ContextFull;
}

void Stream::draw(Engine& engine, size_t first_output, size_t count) noexcept {
  try {
    for (size_t row = 0; row < count && !finish && (row == 0 || fed[row] == tokens.back()); ++row) {
      draw_one(engine.logits(first_output + row), engine.context());
    }
    if (finish) {
      drafter.value().advance(tokens, 0);
    } else {
      drafter.value().advance(tokens, draft_room(engine.context()), job.recipient->forced());
    }
  } catch (const std::exception& failure) {
    error = failure.what();
  }
}

}  // namespace hearth
