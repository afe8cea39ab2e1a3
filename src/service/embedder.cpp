#include "service/embedder.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "models/model.h"
#include "plan/step.h"

namespace hearth {
namespace {

constexpr size_t kStepInputs = 64;

// Otherwise one token's output is the result: an encoder's first, or a decoder's last.
bool needs_every_output(const Model& model) {
  return model.pooling == Pooling::Mean ||
         model.pooling == (model.is_encoder ? Pooling::Last : Pooling::First);
}

size_t longest_input(const Model& model, size_t context) {
  if (context == 0) return model.trained_context;
  return model.has_position_table ? std::min(context, model.trained_context) : context;
}

EngineOptions engine_options(const ModelFiles& files, EngineOptions options) {
  const Model model = build_model(files, options.quant, options.context, options.pooling);
  if (model.pooling == Pooling::None) {
    fail(
        "this model generates text, and is not an embedding or reranking model; to use it as one, give "
        "--pooling last, mean or rank");
  }
  if (model.is_encoder) {
    options.step_rows = std::max(options.step_rows, longest_input(model, options.context));
    options.context = options.step_rows + kStepInputs * kPagePositions;
  }
  options.step_outputs = needs_every_output(model) ? options.step_rows : kStepInputs;
  options.embeds = true;
  return options;
}

// Puts the texts in place of {query} and {document}.
MarkedText fill(std::string_view form, std::string_view query, std::string_view document) {
  MarkedText prompt;
  while (!form.empty()) {
    const bool is_query = form.starts_with("{query}");
    if (is_query || form.starts_with("{document}")) {
      const size_t begin = prompt.text.size();
      prompt.text += is_query ? query : document;
      if (prompt.text.size() > begin) prompt.request.push_back({begin, prompt.text.size()});
      form.remove_prefix(form.find('}') + 1);
    } else {
      prompt.text += form.front();
      form.remove_prefix(1);
    }
  }
  return prompt;
}

}  // namespace

void scale_to_unit_length(std::span<float> vector) {
  double squares = 0;
  for (const double value : vector) squares += value * value;
  if (squares == 0) return;
  for (float& value : vector) value = static_cast<float>(value / std::sqrt(squares));
}

Embedder::Embedder(ModelFiles files, const EngineOptions& options)
    : files_(std::move(files)),
      tokenizer_(files_),
      batch_tokens_(options.step_rows),
      engine_(files_, engine_options(files_, options)),
      most_tokens_(std::min(longest_input(engine_.model(), options.context), engine_.context())) {
  const Model& model = engine_.model();
  // Memory is budgeted for the recurrent state of one sequence.
  const size_t count = model.plan.states.empty() ? kStepInputs : 1;
  while (sequences_.size() < count) sequences_.push_back(engine_.new_sequence());
  if (!ranks() || model.is_encoder) return;
  if (model.rank_prompt.empty()) fail("reranking with a {} model is not supported", model.architecture);
  if (model.plan.result.width != model.vocabulary) return;
  const auto answer = [&](std::string_view word) {
    const size_t token = tokenizer_.find(word).value_or(model.vocabulary);
    if (token >= model.vocabulary) fail("the model cannot rerank, as it has no token for '{}'", word);
    return token;
  };
  yes_ = answer("yes");
  no_ = answer("no");
}

bool Embedder::ranks() const { return engine_.model().pooling == Pooling::Rank; }

size_t Embedder::dimensions() const { return ranks() ? 1 : engine_.model().plan.result.width; }

Embedder::Input Embedder::checked(Input input) const {
  if (input.tokens.empty()) fail("the input is empty, and this model adds no tokens of its own");
  if (input.tokens.size() > most_tokens_) {
    fail("the input has more than the {} tokens that fit in the context; split or shorten it", most_tokens_);
  }
  return input;
}

Embedder::Input Embedder::text_input(std::string_view text) const {
  return token_input(tokenizer_.encode(text, {.parse_special = false, .most_tokens = most_tokens_}));
}

Embedder::Input Embedder::token_input(std::vector<Token> tokens) const {
  if (ranks()) fail("this model is a reranker: it scores documents against a query, and gives no vectors");
  return checked({std::move(tokens), {}});
}

Embedder::Input Embedder::pair_input(std::string_view query, std::string_view document) const {
  if (!ranks()) fail("this model gives vectors, and is not a reranker");
  const Model& model = engine_.model();
  if (model.is_encoder) return checked(tokenizer_.encode_pair(query, document));
  const std::string_view form = files_.metadata.text("tokenizer.chat_template.rerank", model.rank_prompt);
  return checked({tokenizer_.encode(fill(form, query, document), {},
                                    {.add_special = false, .most_tokens = most_tokens_}),
                  {}});
}

std::vector<float> Embedder::run(std::span<const Input> inputs, bool normalize) {
  const size_t size = dimensions();
  std::vector<float> results(inputs.size() * size);
  for (size_t first = 0, count = 0; first < inputs.size(); first += count) {
    count = batch_size(inputs.subspan(first));
    run_batch(inputs.subspan(first, count), std::span(results).subspan(first * size));
  }
  if (!std::ranges::all_of(results, [](float value) { return std::isfinite(value); })) {
    fail("the model's result holds NaN or infinite values; its file is probably damaged");
  }
  for (size_t at = 0; normalize && !ranks() && at < results.size(); at += size) {
    scale_to_unit_length(std::span(results).subspan(at, size));
  }
  return results;
}

// How many of the first inputs fit in one step; or 1, for an input that is longer than a step is filled to.
size_t Embedder::batch_size(std::span<const Input> inputs) const {
  size_t count = 0;
  for (size_t tokens = 0, positions = 0; count < std::min(inputs.size(), sequences_.size()); ++count) {
    tokens += inputs[count].tokens.size();
    positions += round_up(inputs[count].tokens.size(), kPagePositions);
    if (tokens > batch_tokens_ || positions > engine_.context()) break;
  }
  return std::max<size_t>(count, 1);
}

void Embedder::run_batch(std::span<const Input> inputs, std::span<float> results) {
  const Model& model = engine_.model();
  const bool every_output = needs_every_output(model);
  for (Sequence& sequence : sequences_) sequence.truncate(0);
  // Only a decoder's long input, which is alone in its batch, takes more than one step.
  for (size_t begin = 0; begin < inputs[0].tokens.size(); begin += engine_.step_rows()) {
    std::vector<Feed> feeds;
    for (const Input& input : inputs) {
      const size_t count = std::min(input.tokens.size() - begin, engine_.step_rows());
      const size_t outputs = every_output ? count : (begin + count == input.tokens.size() ? 1 : 0);
      feeds.push_back({&sequences_[feeds.size()], std::span(input.tokens).subspan(begin, count), outputs,
                       input.segments});
    }
    engine_.step(feeds);

    for (size_t index = 0, output = 0; index < inputs.size(); output += feeds[index++].outputs) {
      const std::span result = results.subspan(index * dimensions(), dimensions());
      const size_t length = inputs[index].tokens.size();
      const size_t chosen = model.pooling == Pooling::First ? 0 : length - 1;
      for (size_t row = 0; row < feeds[index].outputs; ++row) {
        const std::span<const float> values = engine_.logits(output + row);
        if (model.pooling == Pooling::Mean) {
          for (size_t at = 0; at < result.size(); ++at) result[at] += values[at] / static_cast<float>(length);
        } else if (!every_output || begin + row == chosen) {
          conclude(values, result);
        }
      }
    }
  }
}

void Embedder::conclude(std::span<const float> output, std::span<float> result) const {
  if (output.size() == result.size()) {
    std::ranges::copy(output, result.begin());
  } else {
    result[0] = 1 / (1 + std::exp(output[no_] - output[yes_]));
  }
}

}  // namespace hearth
