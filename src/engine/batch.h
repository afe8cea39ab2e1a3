#pragma once

#include "engine/model_drafter.h"
#include "engine/row_work.h"
#include "engine/stream.h"

namespace hearth {

// One step of the running streams: every one that is generating, their drafts, and a slice of the prompts.
class Batch {
 public:
  // A stream's part in the step.
  struct Part {
    Stream* stream;
    size_t position;  // before the step
    size_t first_output;
  };

  // `model_drafter` may be null.
  Batch(Engine& engine, const SchedulerOptions& options, ModelDrafter* model_drafter);

  // Decides what the step holds. The oldest stream comes first.
  void compose(std::span<const std::shared_ptr<Stream>> streams);
  size_t lacking_bytes() { return engine_.lacking_bytes(feeds_); }
  // Steps the engine and draws tokens. Fails, changing no stream, if the engine does.
  void run();

  std::span<const Part> parts() const { return parts_; }

 private:
  void add(Stream& stream, std::span<const Token> tokens, size_t outputs, bool has_drafts);
  void choose_drafts();
  void add_generating();
  void add_prompts();
  void score_prompts();
  void draw_tokens();
  void learn_cost(double seconds);

  Engine& engine_;
  const SchedulerOptions& options_;
  ModelDrafter* model_drafter_;
  RowWork row_work_;
  StepCost generating_cost_;
  double prompt_seconds_per_work_ = 0;
  bool shortest_first_ = false;

  std::vector<Stream*> generating_;
  std::vector<Stream*> reading_;
  std::vector<Draft*> drafts_;
  std::vector<Feed> feeds_;
  std::vector<Part> parts_;      // one for each feed
  std::vector<size_t> drawing_;  // the feeds that end with their stream's last token
  size_t rows_ = 0;
  size_t outputs_ = 0;
  double generating_work_ = 0;
  double prompt_work_ = 0;
};

}  // namespace hearth
