#pragma once

#include <list>

#include "draft/ngram_map.h"
#include "draft/options.h"
#include "draft/policy.h"
#include "draft/shared_table.h"

namespace hearth {

class DraftMemory;

// Drafts for one reply from n-grams. Drafters may work on many threads at once while their memory is left
// alone.
class Drafter {
 public:
  // Takes the sequence as it now stands, learns from what it gained, and drafts up to `most` more tokens.
  // `forced` tokens are known to come next.
  void advance(std::span<const Token> tokens, size_t most, std::span<const Token> forced = {});

  // The best of the sources' drafts. Its length says how much of it the next step checks.
  Draft& draft() { return drafts_[chosen_]; }
  // Where a draft model writes; choose() then weighs it against the others.
  Draft& draft_of(DraftSource source) { return drafts_[static_cast<size_t>(source)]; }
  Draft& choose();

  const Acceptance& acceptance() const { return acceptance_; }
  DraftStatistics& statistics() { return statistics_; }

 private:
  friend class DraftMemory;
  Drafter(const DraftMemory& memory, uint64_t scope, NgramMap map);

  void learn(std::span<const Token> tokens);
  void draft_from_map(size_t most);
  void draft_from_table(std::span<const Token> tokens, size_t most);

  const DraftMemory* memory_;
  uint64_t scope_;
  NgramMap map_;
  Acceptance acceptance_;
  DraftStatistics statistics_;
  std::array<Draft, kDraftSources> drafts_;
  size_t chosen_ = 0;
  size_t seen_ = 0;            // tokens at the last call
  size_t table_streak_ = 0;    // tokens in a row that the shared table foresaw
  std::vector<Token> recent_;  // scratch: the last tokens, and the table's draft after them
};

// What drafting keeps from reply to reply: the shared table, measured acceptance, and the maps of the latest
// conversations.
class DraftMemory {
 public:
  explicit DraftMemory(const DraftOptions& options) : options_(options) {}

  Drafter begin(uint64_t scope, std::span<const Token> prompt);
  // `answer` is the reply without its reasoning, which later prompts do not hold and the table does not
  // learn.
  DraftStatistics end(Drafter drafter, std::span<const Token> answer);

 private:
  friend class Drafter;
  struct IdleMap {
    uint64_t scope;
    NgramMap map;
  };

  DraftOptions options_;
  SharedTable table_;
  Acceptance acceptance_;
  std::list<IdleMap> idle_;  // the latest first
};

}  // namespace hearth
