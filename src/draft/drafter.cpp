#include "draft/drafter.h"

#include "base/stopwatch.h"
#include "base/token_span.h"

namespace hearth {
namespace {

constexpr size_t kIdleMaps = 16;
// No row is cheap enough for a token that is less likely than this.
constexpr float kLeastChance = 0.05F;
// After a first token as likely as this, the other sources are not asked.
constexpr float kSureChance = 0.9F;

bool has_room(const Draft& draft, size_t most) {
  return draft.guesses.size() < most && draft.last_chance() > kLeastChance;
}

float expected_tokens(const Draft& draft) {
  float sum = 0;
  for (const Draft::Guess& guess : draft.guesses) sum += guess.chance;
  return sum;
}

}  // namespace

Drafter::Drafter(const DraftMemory& memory, uint64_t scope, NgramMap map)
    : memory_(&memory), scope_(scope), map_(std::move(map)), acceptance_(memory.acceptance_) {
  acceptance_.loosen();
  for (size_t source = 0; source < kDraftSources; ++source) drafts_[source].source = DraftSource(source);
}

void Drafter::advance(std::span<const Token> tokens, size_t most, std::span<const Token> forced) {
  const DraftOptions& options = memory_->options_;
  most = std::min(most, options.most_tokens);
  if (options.most_tokens == 0) return;
  learn(tokens);

  Stopwatch stopwatch;
  const auto ask = [&](DraftSource source, bool enabled, const auto& fill) {
    if (!enabled || most == 0 || (!draft().guesses.empty() && draft().guesses[0].chance > kSureChance))
      return;
    fill();
    choose();
    ++statistics_[source].calls;
    statistics_[source].draft_seconds += stopwatch.lap();
  };
  ask(DraftSource::Forced, !forced.empty(), [&] {
    for (const Token token : forced.first(std::min(most, forced.size()))) {
      draft_of(DraftSource::Forced).guesses.push_back({token, 0, 1});
    }
  });
  ask(DraftSource::NgramMap, options.ngram_map, [&] { draft_from_map(most); });
  ask(DraftSource::SharedTable, options.shared_table, [&] { draft_from_table(tokens, most); });
}

Draft& Drafter::choose() {
  draft().length = 0;
  chosen_ = std::ranges::max_element(drafts_, {}, expected_tokens) - drafts_.begin();
  return draft();
}

// Every draft is held against what came, whether or not it was checked, so measuring a source costs no rows.
void Drafter::learn(std::span<const Token> tokens) {
  const std::span<const Token> gained = tokens.subspan(seen_);
  for (Draft& draft : drafts_) {
    size_t right = 0;
    for (; right < std::min(draft.guesses.size(), gained.size()); ++right) {
      const bool is_right = draft.guesses[right].token == gained[right];
      if (draft.source != DraftSource::Forced) acceptance_.record(draft.guesses[right].evidence, is_right);
      if (!is_right) break;
    }
    statistics_[draft.source].drafted += draft.length;
    statistics_[draft.source].accepted += std::min(right, draft.length);
    if (draft.source == DraftSource::SharedTable) {
      table_streak_ =
          right > 0 && right == std::min(draft.guesses.size(), gained.size()) ? table_streak_ + right : 0;
    }
    draft.guesses.clear();
    draft.length = 0;
  }
  const bool begins = std::exchange(seen_, tokens.size()) == 0;
  if (!memory_->options_.ngram_map) return;
  const Stopwatch stopwatch;
  DraftCounts& counts = statistics_[DraftSource::NgramMap];
  if (begins) {
    map_.update(tokens);
  } else {
    for (const Token token : gained) map_.push(token);
  }
  (begins ? counts.begin_seconds : counts.accept_seconds) += stopwatch.seconds();
}

void Drafter::draft_from_map(size_t most) {
  const std::optional<NgramMap::Match> match = map_.find();
  if (!match) return;
  Draft& draft = draft_of(DraftSource::NgramMap);
  // A match near the end runs into its own draft, and so repeats.
  const std::span<const Token> source = map_.tokens().subspan(match->position);
  for (size_t at = 0; has_room(draft, most); ++at) {
    draft.add(source[at % source.size()],
              match_evidence(draft.source, match->length + at, match->contested && at == 0), acceptance_);
  }
}

void Drafter::draft_from_table(std::span<const Token> tokens, size_t most) {
  Draft& draft = draft_of(DraftSource::SharedTable);
  const std::span<const Token> last = tokens.last(std::min(tokens.size(), SharedTable::kLongestKey));
  recent_.assign(last.begin(), last.end());
  while (has_room(draft, most)) {
    const std::optional<SharedTable::Guess> guess = memory_->table_.find(scope_, recent_);
    if (!guess) break;
    const size_t run = guess->length == SharedTable::kLongestKey ? table_streak_ + draft.guesses.size() : 0;
    draft.add(guess->token, match_evidence(draft.source, guess->length + run, false), acceptance_);
    recent_.push_back(guess->token);
  }
}

Drafter DraftMemory::begin(uint64_t scope, std::span<const Token> prompt) {
  // A map is worth taking if it has less to drop than to keep. Others stay for their own conversations.
  const auto saving = [&](const IdleMap& idle) {
    const size_t kept = idle.scope == scope ? common_prefix(idle.map.tokens(), prompt) : 0;
    return std::max(2 * kept, idle.map.tokens().size()) - idle.map.tokens().size();
  };
  const auto best = std::ranges::max_element(idle_, {}, saving);
  if (best == idle_.end() || saving(*best) == 0) return {*this, scope, {}};
  Drafter drafter(*this, scope, std::move(best->map));
  idle_.erase(best);
  return drafter;
}

DraftStatistics DraftMemory::end(Drafter drafter, std::span<const Token> answer) {
  if (options_.most_tokens == 0) return {};
  acceptance_ = drafter.acceptance_;
  if (options_.shared_table) {
    const Stopwatch stopwatch;
    table_.learn(drafter.scope_, answer);
    drafter.statistics_[DraftSource::SharedTable].accept_seconds += stopwatch.seconds();
  }
  idle_.push_front({drafter.scope_, std::move(drafter.map_)});
  if (idle_.size() > kIdleMaps) idle_.pop_back();
  return drafter.statistics_;
}

}  // namespace hearth
