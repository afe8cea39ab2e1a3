#pragma once

#include <future>
#include <random>

#include "service/service.h"
#include "support/files.h"

// Helpers for tests that send requests to the tiny random models.
namespace hearth::testing {

// One for each way of keeping the past: attention, a window beside it, a window alone, and a recurrent state.
inline const std::vector<std::string> kCacheKinds = {"llama", "gemma3", "mistral", "qwen35"};

// Timing decides nothing in these, so that every run checks the same drafts.
inline ServiceOptions served_options() {
  return {.engine = {.threads = 2, .context = 4096},
          .scheduler = {.drafts = {.weighs_cost = false}},
          .logs_misses = false};
}

inline ServiceOptions without_drafts(ServiceOptions options = served_options()) {
  options.scheduler.drafts.most_tokens = 0;
  return options;
}

inline ModelFiles tiny_model(const std::string& name) {
  const std::filesystem::path folder = fixture("models") / name;
  return open_model(std::filesystem::exists(folder / "model.gguf") ? folder / "model.gguf" : folder);
}

inline std::vector<Token> random_prompt(size_t count, uint32_t seed, std::vector<Token> before = {}) {
  std::mt19937 random(seed);
  for (; count > 0; --count) before.push_back(static_cast<Token>(random() % 256));
  return before;
}

inline Request scored_request(std::vector<Token> prompt, size_t max_tokens = 24) {
  return {.prompt = std::move(prompt),
          .sampling = {.seed = 5},
          .max_tokens = max_tokens,
          .ignore_eos = true,
          .logprobs = 3};
}

// Makes the model write only these letters, which no merge joins.
inline void keep_to(const std::string& letters, const Service& service, Request& request) {
  for (const char letter : letters) {
    request.sampling.logit_bias.push_back({service.tokenizer().find({&letter, 1}).value(), 100});
  }
}

struct Transcript {
  struct Choice {
    std::vector<ScoredToken> tokens;
    Message message;
    Finished finished;
  };

  const std::vector<ScoredToken>& tokens() const { return choices.at(0).tokens; }
  const Timings& timings() const { return choices.at(0).finished.timings; }

  std::vector<Choice> choices;
  std::vector<ScoredToken> prompt_scores;
  std::string failure;
  std::string order;  // a digit for each event: its index in the variant
};

struct Pending {
  Ticket ticket;
  std::future<Transcript> transcript;
};

// `also` sees each event first.
inline Pending send(Service& service, Request request, const Listener& also = {}) {
  const auto done = std::make_shared<std::promise<Transcript>>();
  std::future<Transcript> future = done->get_future();
  Transcript start;
  start.choices.resize(request.choices);
  Listener listener = [done, also, transcript = start](const Event& event) mutable {
    if (also) also(event);
    transcript.order += std::to_string(event.index());
    if (const auto* scores = std::get_if<PromptScores>(&event)) transcript.prompt_scores = scores->tokens;
    if (const auto* output = std::get_if<Output>(&event)) {
      Transcript::Choice& choice = transcript.choices.at(output->choice);
      choice.tokens.insert(choice.tokens.end(), output->tokens.begin(), output->tokens.end());
      append(choice.message, output->deltas);
    }
    const auto* finished = std::get_if<Finished>(&event);
    const auto* failed = std::get_if<Failed>(&event);
    if (finished != nullptr) transcript.choices.at(finished->choice).finished = *finished;
    if (failed != nullptr) transcript.failure = failed->message;
    if (failed != nullptr || (finished != nullptr && finished->last)) done->set_value(transcript);
  };
  return {service.submit(std::move(request), std::move(listener)), std::move(future)};
}

inline Transcript ask(Service& service, Request request) {
  return send(service, std::move(request)).transcript.get();
}

// The scheduler sees them all at once, as it is kept inside a listener while they are sent.
inline std::vector<Transcript> ask_together(Service& service, const std::vector<Request>& requests) {
  std::vector<Pending> pending;
  send(service, scored_request({1}, 0), [&](const Event& event) {
    if (!std::holds_alternative<Finished>(event)) return;
    for (const Request& request : requests) pending.push_back(send(service, request));
  }).transcript.get();
  std::vector<Transcript> transcripts;
  transcripts.reserve(pending.size());
  for (Pending& one : pending) transcripts.push_back(one.transcript.get());
  return transcripts;
}

}  // namespace hearth::testing
