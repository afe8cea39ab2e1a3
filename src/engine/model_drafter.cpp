#include "engine/model_drafter.h"

#include <algorithm>
#include <cmath>

#include "engine/scores.h"

namespace hearth {
namespace {

// Where guessing does not pay, one guess in so many steps shows whether that is still so.
constexpr size_t kProbeInterval = 32;

}  // namespace

ModelDrafter::ModelDrafter(Engine& guesser, const Engine& checker, const DraftOptions& options)
    : engine_(guesser),
      options_(options),
      context_(checker.context()),
      vocabulary_(std::min(guesser.vocabulary(), checker.vocabulary())) {}

void ModelDrafter::draft(std::span<Stream* const> streams, size_t most_rows, Outlook outlook,
                         const StepCost& cost) {
  const Stopwatch stopwatch;
  std::vector<Guessing> all;
  for (Stream* stream : streams) {
    Drafter& drafter = stream->drafter.value();
    Draft& draft = drafter.draft_of(DraftSource::Model);
    const bool has_better = drafter.draft().length > 0 && drafter.draft().guesses[0].chance > usual_chance_;
    if (has_better || !draft.guesses.empty() || !is_ready(*stream)) continue;
    draft.row_work = drafter.draft().row_work;
    all.push_back({stream, &draft, stream->tokens.back()});
  }
  std::vector<Guessing*> active(all.size());
  std::ranges::transform(all, active.begin(), [](Guessing& guessing) { return &guessing; });

  for (size_t depth = 0, rows = 0; depth < options_.most_tokens; ++depth, rows += active.size()) {
    const auto count = static_cast<double>(active.size());
    const double guess_seconds = guess_cost_.is_measured() ? guess_cost_.seconds(count) / count : 0;
    const bool must = !options_.weighs_cost || (depth == 0 && ++steps_without_guess_ >= kProbeInterval);
    std::erase_if(active, [&](const Guessing* guessing) {
      const double seconds = guess_seconds + cost.per_work() * guessing->draft->row_work;
      const bool pays =
          guessing->draft->last_chance() * usual_chance_ / seconds > outlook.tokens / outlook.seconds;
      return !(pays || must) || depth == guessing->stream->draft_room(context_);
    });
    active.resize(std::min(active.size(), most_rows - rows));
    if (active.empty() || !extend(active, outlook, cost)) break;
    steps_without_guess_ = 0;
  }

  const auto drafted =
      std::ranges::count_if(all, [](const Guessing& one) { return !one.draft->guesses.empty(); });
  for (Guessing& guessing : all) {
    finish(guessing);
    if (guessing.draft->guesses.empty()) continue;
    DraftCounts& counts = guessing.stream->drafter.value().statistics()[DraftSource::Model];
    ++counts.calls;
    counts.draft_seconds += stopwatch.seconds() / static_cast<double>(drafted);
  }
}

bool ModelDrafter::extend(std::span<Guessing* const> active, Outlook& outlook, const StepCost& cost) {
  const std::optional<double> model_seconds = guess(active);
  if (!model_seconds) return false;
  const Stopwatch stopwatch;
  engine_.for_each(active.size(), [&](size_t index) {
    const std::span<const float> logits = engine_.logits(index).first(vocabulary_);
    const auto best = std::ranges::max_element(logits);
    const float probability = std::exp(*best - log_total(logits, 8));
    active[index]->last = static_cast<Token>(best - logits.begin());
    active[index]->probability = std::isfinite(probability) ? probability : 0;
  });
  const double seconds = *model_seconds + stopwatch.seconds();
  guess_cost_.observe(static_cast<double>(active.size()), seconds);
  outlook.seconds += seconds;
  for (const Guessing* guessing : active) {
    const Acceptance& acceptance = guessing->stream->drafter.value().acceptance();
    const Evidence evidence = model_evidence(guessing->probability);
    guessing->draft->add(guessing->last, evidence, acceptance);
    usual_chance_ += (acceptance.chance(evidence) - usual_chance_) / 16;
    outlook.tokens += guessing->draft->last_chance();
    outlook.seconds += cost.per_work() * guessing->draft->row_work;
  }
  return true;
}

}  // namespace hearth
