#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "engine/engine.h"
#include "formats/model_files.h"
#include "tokenizer/tokenizer.h"

namespace hearth {

// Leaves a vector of zeros as it is.
void scale_to_unit_length(std::span<float> vector);

// A loaded embedding or reranking model. An input's result does not depend on the inputs beside it.
// One thread calls run() at a time; any may call the rest.
class Embedder {
 public:
  using Input = TokenPair;  // its segments may be empty

  // `options.context`, if not 0, is the most tokens in an input. Fails for a model that generates text,
  // unless `options.pooling` is set.
  Embedder(ModelFiles files, const EngineOptions& options);
  Embedder(const Embedder&) = delete;
  Embedder& operator=(const Embedder&) = delete;

  const Tokenizer& tokenizer() const { return tokenizer_; }
  bool ranks() const;
  size_t dimensions() const;  // 1 for a reranker
  size_t most_tokens() const { return most_tokens_; }

  // These fail if the input is too long or has no tokens, or if the model is of the other kind.
  // Texts are the request's: a control token's spelling in them is only text.
  Input text_input(std::string_view text) const;
  Input token_input(std::vector<Token> tokens) const;
  Input pair_input(std::string_view query, std::string_view document) const;

  // [inputs][dimensions()]: a vector for each, of length 1 if `normalize`; or a score, higher for a better
  // document. That is a logit, or the probability of "yes" from a reranker that answers yes or no.
  std::vector<float> run(std::span<const Input> inputs, bool normalize = true);

 private:
  Input checked(Input input) const;
  size_t batch_size(std::span<const Input> inputs) const;
  void run_batch(std::span<const Input> inputs, std::span<float> results);
  void conclude(std::span<const float> output, std::span<float> result) const;

  ModelFiles files_;
  Tokenizer tokenizer_;
  size_t batch_tokens_;  // what a step is filled to
  Engine engine_;
  size_t most_tokens_;
  std::vector<Sequence> sequences_;
  size_t yes_ = 0;  // where a reranker's outputs have the logits of its two answers
  size_t no_ = 1;
};

}  // namespace hearth
