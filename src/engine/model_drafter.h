#pragma once

#include "engine/stream.h"

namespace hearth {

// Drafts by running a model, one token of every stream at a time, for as long as that is likely to pay.
class ModelDrafter {
 public:
  // `guesser` is the engine whose logits the guesses are.
  ModelDrafter(Engine& guesser, const Engine& checker, const DraftOptions& options);
  virtual ~ModelDrafter() = default;

  // Adds to the streams' drafts, with up to `most_rows` in all. `outlook` is that of the step without them,
  // and `cost` that of checking.
  void draft(std::span<Stream* const> streams, size_t most_rows, Outlook outlook, const StepCost& cost);

  // After each step.
  virtual void keep_up(std::span<const std::shared_ptr<Stream>> /*running*/) {}
  // When a stream ends or is parked.
  virtual void release(Stream& /*stream*/) {}

 protected:
  struct Guessing {
    Stream* stream;
    Draft* draft;
    Token last;  // the stream's last token, and then the latest guess
    float probability = 0;
    std::vector<float> hidden = {};
    std::optional<Sequence> fork = {};
  };

  virtual bool is_ready(const Stream& /*stream*/) const { return true; }
  // Leaves the logits after each one's last token in the engine, in order. Returns the seconds that it took,
  // or nothing if memory is short.
  virtual std::optional<double> guess(std::span<Guessing* const> active) = 0;
  virtual void finish(Guessing& /*guessing*/) {}

  Engine& engine_;

 private:
  bool extend(std::span<Guessing* const> active, Outlook& outlook, const StepCost& cost);

  const DraftOptions& options_;
  size_t context_;
  size_t vocabulary_;  // that both models have
  StepCost guess_cost_;
  float usual_chance_ = 0.7F;  // of one guess
  size_t steps_without_guess_ = 0;
};

// With the draft engine if there is one, or else with the engine's draft head. Null if there is neither.
std::unique_ptr<ModelDrafter> make_model_drafter(Engine& engine, Engine* draft_engine,
                                                 const DraftOptions& options);

}  // namespace hearth
