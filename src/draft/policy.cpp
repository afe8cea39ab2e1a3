#include "draft/policy.h"

#include <algorithm>
#include <cmath>

namespace hearth {
namespace {

// The rows of the table of counts.
enum Kind : uint8_t { kOwnMatch, kContestedMatch, kSharedMatch, kModelGuess };

constexpr std::array<size_t, kEvidenceLevels - 1> kLevelLengths = {3, 4, 6, 8, 12, 20, 40};
// Where the measurements start.
constexpr float kFirstChances[][kEvidenceLevels] = {{0.3F, 0.45F, 0.55F, 0.7F, 0.8F, 0.88F, 0.94F, 0.97F},
                                                    {0.2F, 0.3F, 0.35F, 0.45F, 0.5F, 0.5F, 0.5F, 0.5F},
                                                    {0.3F, 0.3F, 0.4F, 0.5F, 0.6F, 0.8F, 0.9F, 0.95F},
                                                    {0.15F, 0.25F, 0.35F, 0.45F, 0.55F, 0.65F, 0.75F, 0.9F}};
// A level remembers about as many tokens as it takes to see this many misses: at the start of a reply, and
// later.
constexpr float kFirstMisses = 2;
constexpr float kMostMisses = 12;
constexpr float kMostTried = 1000;

}  // namespace

Evidence match_evidence(DraftSource source, size_t length, bool contested) {
  const Kind kind = source == DraftSource::SharedTable ? kSharedMatch
                    : contested                        ? kContestedMatch
                                                       : kOwnMatch;
  return kind * kEvidenceLevels + (std::ranges::upper_bound(kLevelLengths, length) - kLevelLengths.begin());
}

Evidence model_evidence(float probability) {
  return kModelGuess * kEvidenceLevels +
         std::min(kEvidenceLevels - 1, static_cast<size_t>(probability * kEvidenceLevels));
}

Acceptance::Acceptance() {
  for (size_t evidence = 0; evidence < counts_.size(); ++evidence) {
    counts_[evidence] = {kFirstChances[evidence / kEvidenceLevels][evidence % kEvidenceLevels], 1};
  }
  loosen();
}

void Acceptance::loosen() {
  for (Counts& counts : counts_) {
    const float share = std::min(0.99F, counts.right / counts.tried);
    counts.tried = std::max(8.0F, kFirstMisses / (1 - share));
    counts.right = share * counts.tried;
  }
}

void Acceptance::record(Evidence evidence, bool right) {
  Counts& counts = counts_[evidence];
  if (counts.tried - counts.right > kMostMisses || counts.tried > kMostTried) {
    counts = {counts.right * 0.9F, counts.tried * 0.9F};
  }
  counts.right += right ? 1 : 0;
  counts.tried += 1;
}

// An error moves both parts alike, and their ratio only as far as this step differs from the usual one: steps
// of one size say nothing about it.
void StepCost::observe(double work, double seconds) {
  const double share = per_work_ * work / this->seconds(work);
  const double error = std::log(std::max(seconds, 1e-9) / this->seconds(work));
  double level = error;
  double tilt = 0;
  if (is_measured_) {
    const double bounded = std::clamp(error, -0.5, 0.5);  // another program may have had the cores
    level = 0.2 * bounded;
    tilt = 0.8 * bounded * (share - usual_share_);
  }
  usual_share_ += (is_measured_ ? 0.2 : 1) * (share - usual_share_);
  is_measured_ = true;
  fixed_ *= std::exp(level - tilt * usual_share_);
  per_work_ = std::clamp(per_work_ * std::exp(level + tilt * (1 - usual_share_)), fixed_ / 200, fixed_ * 4);
}

Outlook choose_lengths(std::span<Draft* const> drafts, size_t most_rows, const DraftOptions& options,
                       const StepCost& cost) {
  double work = 0;
  for (Draft* draft : drafts) {
    draft->length = 0;
    work += draft->row_work;
  }
  auto tokens = static_cast<double>(drafts.size());
  const auto gain = [](const Draft* draft) {
    return draft->length == draft->guesses.size() ? 0
                                                  : draft->guesses[draft->length].chance / draft->row_work;
  };
  // Chances fall along a draft, so the best next row is always the next of some draft.
  for (size_t rows = 0; rows < most_rows && !drafts.empty(); ++rows) {
    Draft* best = std::ranges::max(drafts, {}, gain);
    if (gain(best) <= (options.weighs_cost ? cost.per_work() * tokens / cost.seconds(work) : 0)) break;
    tokens += best->guesses[best->length++].chance;
    work += best->row_work;
  }
  for (Draft* draft : drafts) {
    if (draft->length < options.least_tokens) draft->length = 0;
  }
  return {tokens, cost.seconds(work)};
}

}  // namespace hearth
