#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/token.h"
#include "cache/sequence.h"
#include "engine/shared_pool.h"
#include "formats/model_files.h"
#include "models/pooling.h"

namespace hearth {

struct Budget;
struct Model;

struct EngineOptions {
  size_t threads = 0;        // 0: every core that this process may use
  size_t context = 0;        // tokens in a sequence; 0: the trained length, shrunk to fit in memory
  size_t step_rows = 512;    // most tokens in one step
  size_t step_outputs = 64;  // most rows of logits from one step
  size_t key_bits = 16;      // of each cached value: 16, 8 or 4
  size_t value_bits = 16;
  std::optional<TensorType> quant = {};  // the type that float matrices take on the way in
  Pooling pooling = Pooling::None;       // in place of the model's own
  bool embeds = false;                   // otherwise a model with pooling is refused
  bool draft_head = false;               // load it, if the model has one
  size_t sequences = 1;  // that must fit in the cache together, with a share of the context each
  // Cache beyond that, as far as memory allows. Unset: a few more contexts, and 8 GiB at most.
  std::optional<size_t> spare_cache_bytes = {};
  size_t memory_shares = 1;  // models that stay loaded together: this one's defaults take an equal share
  std::shared_ptr<SharedPool> pool = {};  // in place of `threads` of its own
};

// Tokens to append to a sequence in a step. For an encoder they are a whole input, and the sequence is empty.
struct Feed {
  Sequence* sequence = nullptr;
  std::span<const Token> tokens;
  size_t outputs = 1;  // how many of the last tokens need their logits; for an encoder, of the first
  std::span<const uint8_t> segments = {};  // for each token, which text of a pair it is in: 0 or 1
  bool has_drafts = false;  // then every token has an output, and accept() must follow the step
};

// Tokens in, logits out. A token's logits depend only on the tokens before it in its sequence.
// One thread calls it at a time. `files` must outlive it, and it must outlive its sequences.
class Engine {
 public:
  Engine(const ModelFiles& files, const EngineOptions& options);
  ~Engine();

  size_t context() const;
  size_t vocabulary() const;
  size_t threads() const;
  size_t step_rows() const;
  const Model& model() const;
  std::span<const double> op_seconds() const;  // spent so far in each op of the model's plan
  size_t step_outputs() const;
  const Budget& budget() const;
  CacheMemory& cache();
  const std::shared_ptr<SharedPool>& pool() const;

  // Differs if a cache that another engine filled would be wrong for this one. Call it before any step.
  uint64_t stamp();

  Sequence new_sequence();

  // The cache memory that has to be freed before this step can run.
  size_t lacking_bytes(std::span<const Feed> feeds);

  // Runs one step over at most step_rows() tokens, with each sequence in one feed at most, and returns the
  // seconds that it took once it had the threads. Fails, adding no token, if the cache is full.
  double step(std::span<const Feed> feeds);

  // Whether another engine waited for the threads during the last step.
  bool held_up_others() const;

  // Keeps the first `count` tokens of one of the last step's feeds, which had drafts.
  void accept(Sequence& sequence, size_t count);

  // Like step(), but through the draft head alone, with one token in each feed. Each feed's `hidden` is empty
  // for a first guess, and is then passed on from guess to guess. Afterwards the caller drops those tokens as
  // drafts.
  double guess(std::span<const Feed> feeds, std::span<std::vector<float>* const> hidden);

  // Calls work(unit) for each unit, on the engine's threads. It must not throw.
  template <class Work>
  void for_each(size_t units, const Work& work) {
    if (units == 1) return work(0);
    if (units == 0) return;
    const SharedPool::Turn turn(*pool());
    pool()->pool().for_each(units, [&](size_t unit, size_t /*thread*/) { work(unit); });
  }

  // [vocabulary] for the last step's outputs, counted in the order of its feeds. Callers may change them.
  // A model with pooling gives a token's hidden state, or its scores, in their place.
  std::span<float> logits(size_t output);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hearth
