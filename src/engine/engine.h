#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/token.h"
#include "formats/model_files.h"
#include "models/pooling.h"

namespace hearth {

struct Model;

struct EngineOptions {
  size_t threads = 0;        // 0: every core that this process may use
  size_t context = 0;        // tokens in the cache; 0: the trained length, shrunk to fit in memory
  size_t step_rows = 512;    // most tokens in one step
  size_t step_outputs = 16;  // most rows of logits from one step
  size_t key_bits = 16;      // of each cached value: 16, 8 or 4
  size_t value_bits = 16;
  std::optional<TensorType> quant = {};  // the type that float matrices take on the way in
  Pooling pooling = Pooling::None;       // in place of the model's own
  bool embeds = false;                   // otherwise a model with pooling is refused
};

// The tokens that the engine has read for one stream, and their place in the cache.
class Sequence {
 public:
  Sequence(Sequence&&) noexcept;
  Sequence& operator=(Sequence&&) noexcept;
  ~Sequence();

  std::span<const Token> tokens() const;

  // Forgets all but the first `length` tokens, or more where the cache cannot go back to that point:
  // see tokens() afterwards.
  void truncate(size_t length);

 private:
  friend class Engine;
  struct State;
  explicit Sequence(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

// Tokens to append to a sequence in a step. For an encoder they are a whole input, and the sequence is empty.
struct Feed {
  Sequence* sequence = nullptr;
  std::span<const Token> tokens;
  size_t outputs = 1;  // how many of the last tokens need their logits; for an encoder, of the first
  std::span<const uint8_t> segments = {};  // for each token, which text of a pair it is in: 0 or 1
};

// Tokens in, logits out. A token's logits depend only on the tokens before it in its sequence.
// One thread calls it at a time. `files` must outlive it, and it must outlive its sequences.
class Engine {
 public:
  Engine(const ModelFiles& files, const EngineOptions& options);
  ~Engine();

  size_t context() const;  // of all sequences together
  size_t vocabulary() const;
  size_t threads() const;
  size_t step_rows() const;
  const Model& model() const;
  std::span<const double> op_seconds() const;  // spent so far in each op of the model's plan

  Sequence new_sequence();

  // Runs one step over at most step_rows() tokens, with each sequence in one feed at most.
  // Fails, changing nothing, if the cache is full.
  void step(std::span<const Feed> feeds);

  // [vocabulary] for the last step's outputs, counted in the order of its feeds. Callers may change them.
  // A model with pooling gives a token's hidden state, or its scores, in their place.
  std::span<float> logits(size_t output);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hearth
