#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/token.h"
#include "draft/options.h"
#include "draft/statistics.h"

// How much to draft, from what was measured: how often tokens are accepted, and what a row costs.
namespace hearth {

// What is known about a drafted token, as a small number. Acceptance is measured for each.
using Evidence = uint8_t;
constexpr size_t kEvidenceLevels = 8;

// For a token that follows a match of `length` tokens.
Evidence match_evidence(DraftSource source, size_t length, bool contested);
// For a token to which a draft model gave this probability.
Evidence model_evidence(float probability);

// The share of tokens that were right, given that those before them were. Recent ones count most.
class Acceptance {
 public:
  Acceptance();

  float chance(Evidence evidence) const { return counts_[evidence].right / counts_[evidence].tried; }
  void record(Evidence evidence, bool right);
  // Keeps the chances, but lets a few tokens change them: one reply is not like the last.
  void loosen();

 private:
  struct Counts {
    float right;
    float tried;
  };
  std::array<Counts, 4 * kEvidenceLevels> counts_;
};

struct Draft {
  struct Guess {
    Token token;
    Evidence evidence;
    float chance;  // that it and all before it are accepted
  };

  DraftSource source = DraftSource::NgramMap;
  std::vector<Guess> guesses = {};
  double row_work = 1;  // of checking one of them
  size_t length = 0;    // how many to check

  float last_chance() const { return guesses.empty() ? 1 : guesses.back().chance; }
  void add(Token token, Evidence evidence, const Acceptance& acceptance) {
    guesses.push_back({token, evidence, last_chance() * acceptance.chance(evidence)});
  }
};

// A step's time as a fixed part plus a part in proportion to its work, fitted to the latest steps. One unit
// of work is a row at the start of a sequence.
class StepCost {
 public:
  double seconds(double work) const { return fixed_ + per_work_ * work; }
  double per_work() const { return per_work_; }
  bool is_measured() const { return is_measured_; }
  void observe(double work, double seconds);

 private:
  double fixed_ = 1;
  double per_work_ = 0.08;
  double usual_share_ = 0;  // of the second part in a step's time
  bool is_measured_ = false;
};

// What a step is expected to give.
struct Outlook {
  double tokens = 0;
  double seconds = 0;
};

// Sets the lengths that give the most tokens per second in a step with one row for each draft's stream and up
// to `most_rows` more.
Outlook choose_lengths(std::span<Draft* const> drafts, size_t most_rows, const DraftOptions& options,
                       const StepCost& cost);

}  // namespace hearth
