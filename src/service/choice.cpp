#include "service/choice.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace hearth {
namespace {

// A miss that costs fewer tokens is not worth a line.
constexpr size_t kLeastLoggedMiss = 32;

}  // namespace

void Exchange::send(Event event) {
  if (!listener) return;
  const auto* finished = std::get_if<Finished>(&event);
  const bool is_last = std::holds_alternative<Failed>(event) || (finished != nullptr && finished->last);
  if (is_last) place_in_queue.reset();
  try {
    listener(std::move(event));
  } catch (const std::exception& failure) {
    if (!cancelled->exchange(true)) {
      log_warning(
          fmt::format("a request is cancelled, as its reply could not be passed on: {}", failure.what()));
    }
  }
  if (is_last) listener = nullptr;
}

Choice::Choice(std::shared_ptr<Exchange> exchange, size_t index)
    : exchange_(std::move(exchange)),
      parser_(exchange_->reply, exchange_->stop_strings),
      output_{.choice = index} {
  if (exchange_->guide) guide_ = *exchange_->guide;
  enforce_budget();
}

void Choice::enforce_budget() {
  if (forced_.empty() && parser_.in_reasoning() &&
      reasoning_tokens_ >= exchange_->reasoning_budget.value_or(SIZE_MAX)) {
    forced_ = exchange_->reasoning_close;
  }
}

void Choice::mask(std::span<float> logits) {
  if (forced_.empty() && guide_) guide_->mask(logits);
  if (forced_.empty()) return;
  std::ranges::fill(logits, kBannedLogit);
  logits[forced_.front()] = 0;
}

std::span<const Token> Choice::forced() {
  return forced_.empty() && guide_ ? guide_->forced(exchange_->tokenizer) : forced_;
}

std::optional<Finish> Choice::take(ScoredToken token) {
  const Token id = token.token;
  if (guide_ && !guide_->allows(id)) {
    if (guide_->is_complete()) return Finish::EndOfTurn;  // the end token is banned, as by ignore_eos
    hearth::fail("no token is left that the constraint allows; check logit_bias");
  }
  output_.tokens.push_back(std::move(token));
  ++taken_;
  if (std::ranges::find(exchange_->end_tokens, id) != exchange_->end_tokens.end()) return Finish::EndOfTurn;
  const bool was_in_reasoning = parser_.in_reasoning();
  std::string_view piece = exchange_->tokenizer.piece(id);
  const bool is_bound = guide_ && guide_->is_binding();
  const bool starts_answer =
      taken_ == 1 && !is_bound && exchange_->reply.format && !exchange_->reply.prefilled;
  if (starts_answer && exchange_->tokenizer.adds_space_prefix() && piece.starts_with(' '))
    piece.remove_prefix(1);
  add(parser_.push(piece, id));
  if (guide_) guide_->take(id, parser_.in_reasoning());
  if (was_in_reasoning) {
    ++reasoning_tokens_;
    answer_begin_ = taken_;
  }
  if (!forced_.empty()) forced_ = forced_.subspan(1);
  enforce_budget();
  return parser_.stopped_by() == nullptr ? std::nullopt : std::optional(Finish::StopString);
}

void Choice::add(std::vector<ReplyDelta> deltas) {
  std::ranges::move(deltas, std::back_inserter(output_.deltas));
}

void Choice::start(size_t cached_tokens, std::optional<size_t> differs_at) {
  if (output_.choice != 0) return;
  cached_tokens_ = cached_tokens;
  const size_t size = exchange_->prompt_tokens;
  if (exchange_->logs_misses && differs_at && size - *differs_at >= kLeastLoggedMiss) {
    log_info(fmt::format("{} of {} prompt tokens were cached; the first difference is in {}", cached_tokens,
                         size, exchange_->map.describe(*differs_at)));
  }
  exchange_->send(Started{size, cached_tokens});
}

void Choice::progress(size_t done_tokens, double seconds) {
  if (output_.choice == 0)
    exchange_->send(PromptProgress{exchange_->prompt_tokens, cached_tokens_, done_tokens, seconds});
}

void Choice::take_prompt_scores(std::vector<ScoredToken>&& scores) {
  exchange_->send(PromptScores{std::move(scores)});
}

void Choice::flush() {
  if (output_.deltas.empty() && output_.tokens.empty()) return;
  exchange_->send(std::exchange(output_, {.choice = output_.choice}));
}

void Choice::finish(Finish reason, const Timings& timings) {
  add(parser_.finish());
  flush();
  // What was held back may complete a stop string.
  const std::string* stop_string = parser_.stopped_by();
  exchange_->send(Finished{.choice = output_.choice,
                           .reason = stop_string == nullptr ? reason : Finish::StopString,
                           .stop_string = stop_string == nullptr ? "" : *stop_string,
                           .prompt_tokens = exchange_->prompt_tokens,
                           .reasoning_tokens = reasoning_tokens_,
                           .timings = timings,
                           .last = --exchange_->unfinished == 0});
}

void Choice::fail(const std::string& message) {
  *exchange_->cancelled = true;
  exchange_->send(Failed{message});
}

}  // namespace hearth
