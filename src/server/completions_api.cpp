// Completions of raw text: OpenAI's and llama.cpp's own.

#include <algorithm>

#include "base/json.h"
#include "base/limits.h"
#include "server/raw_prompt.h"
#include "server/reply_job.h"
#include "server/request_fields.h"
#include "tokenizer/unicode.h"

namespace hearth::server {
namespace {

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return !tokenizer::is_continuation(byte); });
}

std::string text_of(const Output& output) {
  std::string text;
  for (const ReplyDelta& delta : output.deltas) text += delta.text;
  return text;
}

// A copy of `request` for each prompt in the call.
std::vector<Request> with_prompts(const Call& call, const Request& request) {
  const Service& service = call.model->service();
  std::vector<Request> requests;
  for (const Field& prompt :
       split_prompts(call.body()["prompt"], limits::kQueuedRequests / request.choices)) {
    auto& target = requests.emplace_back(request).prompt;
    if (prompt.is_text()) {
      target = prompt.text();
    } else {
      target = read_tokens(prompt, service.tokenizer(), {.most_tokens = service.context()});
    }
  }
  return requests;
}

class TextWriter final : public CompletionWriter {
 public:
  TextWriter(const Call& call, const std::vector<Request>& requests, bool echoes)
      : CompletionWriter(call, {"cmpl-", "text_completion", "text_completion"}),
        tokenizer_(call.model->tokenizer()),
        wants_scores_(requests.front().logprobs.has_value()),
        choices_each_(requests.front().choices),
        places_(requests.size() * choices_each_) {
    for (const Request& request : requests) prompts_.push_back(echoes ? prompt_text(request) : "");
  }

  HttpResponse whole(Choices choices) override {
    Json listed = Json::array();
    for (const Choice& choice : choices) {
      listed.push_back(choice_json(listed.size(), choice, choice.message.content, choice.tokens()));
      listed.back()["finish_reason"] = finish_reason(choice);
    }
    return whole_with(std::move(listed), choices);
  }

  void add(size_t index, const Choice& choice, const Output& output) override {
    if (output.deltas.empty() && !wants_scores_) return;
    send_chunk(choice_json(index, choice, text_of(output), output.tokens));
  }

  void finish(size_t index, const Choice& choice) override {
    send_last_chunk(choice_json(index, choice, "", {}), choice);
  }

 private:
  struct Place {
    bool has_begun = false;
    size_t characters = 0;
  };

  std::string prompt_text(const Request& request) const {
    const auto* text = std::get_if<std::string>(&request.prompt);
    return text != nullptr ? *text : tokenizer_.decode(std::get<std::vector<Token>>(request.prompt));
  }

  Json empty_choice(size_t index) const override {
    return {{"index", index}, {"text", ""}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
  }

  // The echo of the prompt goes before a choice's first piece.
  Json choice_json(size_t index, const Choice& choice, const std::string& text,
                   std::vector<ScoredToken> tokens) {
    const bool is_first = !std::exchange(places_[index].has_begun, true);
    const std::string& echo = is_first ? prompts_[index / choices_each_] : "";
    Json json = empty_choice(index);
    json["text"] = echo + text;
    if (!wants_scores_) return json;

    const bool has_prompt = is_first && !choice.prompt_scores.empty();
    if (has_prompt) tokens.insert(tokens.begin(), choice.prompt_scores.begin(), choice.prompt_scores.end());
    Json pieces = Json::array();
    Json logprobs = Json::array();
    Json tops = Json::array();
    Json offsets = Json::array();
    for (const ScoredToken& scored : tokens) {
      const std::string_view piece = tokenizer_.piece(scored.token);
      const bool opens_prompt = has_prompt && pieces.empty();  // nothing predicts that token
      pieces.push_back(piece);
      logprobs.push_back(opens_prompt ? Json() : Json(scored.logprob));
      tops.push_back(opens_prompt ? Json() : top_json(scored));
      offsets.push_back(places_[index].characters);
      const bool is_added_bos = opens_prompt && scored.token == tokenizer_.bos() && !echo.starts_with(piece);
      places_[index].characters += is_added_bos ? 0 : count_characters(piece);
    }
    json["logprobs"] = {{"tokens", std::move(pieces)},
                        {"token_logprobs", std::move(logprobs)},
                        {"top_logprobs", std::move(tops)},
                        {"text_offset", std::move(offsets)},
                        {"content", scores_json(tokens, tokenizer_)}};
    return json;
  }

  // Parts of characters are spelled as OpenAI does, or they would all be the same key.
  Json top_json(const ScoredToken& scored) const {
    Json top = Json::object();
    for (const TokenLogprob& other : scored.top) {
      top.emplace(readable_piece(tokenizer_.piece(other.token)), other.logprob);
    }
    return top;
  }

  static std::string readable_piece(std::string_view piece) {
    if (tokenizer::valid_prefix(piece) == piece.size()) return std::string(piece);
    std::string spelled = "bytes:";
    for (const char byte : piece) spelled += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    return spelled;
  }

  Tokenizer tokenizer_;
  bool wants_scores_;
  size_t choices_each_;
  std::vector<Place> places_;
  std::vector<std::string> prompts_;  // to echo
};

class NativeWriter final : public ReplyWriter {
 public:
  NativeWriter(const Call& call, const Request& request)
      : tokenizer_(call.model->tokenizer()),
        model_(call.model->name),
        wants_scores_(request.logprobs.has_value()),
        wants_tokens_(call.body()["return_tokens"].flag(false)),
        wants_progress_(call.body()["return_progress"].flag(false)) {}

  HttpResponse whole(Choices choices) override {
    Json listed = Json::array();
    for (const Choice& choice : choices) {
      Json& json = listed.emplace_back(piece_json(listed.size(), choice.message.content, choice.tokens()));
      if (!wants_tokens_) json["tokens"].clear();
      json.update(end_json(choice));
    }
    return json_response(listed.size() == 1 ? listed[0] : listed);
  }

  void advance(size_t index, const PromptProgress& progress) override {
    if (!wants_progress_) return;
    Json json = piece_json(index, "", {});
    json["prompt_progress"] = progress_json(progress);
    send(json);
  }

  void add(size_t index, const Choice& /*choice*/, const Output& output) override {
    send(piece_json(index, text_of(output), output.tokens));
  }

  void finish(size_t index, const Choice& choice) override {
    Json json = piece_json(index, "", {});
    json.update(end_json(choice));
    send(json);
  }

 private:
  Json piece_json(size_t index, const std::string& text, std::span<const ScoredToken> tokens) const {
    Json json = {{"index", index}, {"content", text}, {"tokens", Json::array()}, {"stop", false}};
    for (const ScoredToken& scored : tokens) json["tokens"].push_back(scored.token);
    if (wants_scores_) json["completion_probabilities"] = scores_json(tokens, tokenizer_);
    return json;
  }

  Json end_json(const Choice& choice) const {
    const Finished& end = choice.end;
    const char* natural_end = end.reason == Finish::StopString ? "word" : "eos";
    return {{"stop", true},
            {"model", model_},
            {"stop_type", choice.was_cut() ? "limit" : natural_end},
            {"stopping_word", end.stop_string},
            {"tokens_predicted", end.timings.reply_tokens},
            {"tokens_evaluated", end.prompt_tokens},
            {"tokens_cached", end.timings.cached_tokens},
            {"truncated", end.reason == Finish::ContextFull},
            {"timings", timings_json(end.timings)}};
  }

  Tokenizer tokenizer_;
  std::string model_;
  bool wants_scores_;
  bool wants_tokens_;
  bool wants_progress_;
};

Request read_native_request(const Call& call) {
  Request request = read_request(call);
  const Field top = call.body()["n_probs"];
  if (top && read_top_count(top) > 0) request.logprobs = read_top_count(top);
  return request;
}

}  // namespace

void completions(const Call& call) {
  const Field body = call.body();
  Request request = read_native_request(call);
  if (const Field top = body["logprobs"]; top.is_flag()) {
    if (top.flag(false)) request.logprobs = request.logprobs.value_or(0);
  } else if (top) {
    request.logprobs = read_top_count(top);
  }
  const bool echoes = body["echo"].flag(false);
  request.prompt_logprobs = echoes && request.logprobs;

  std::vector<Request> requests;
  if (body["suffix"].text("").empty()) {
    requests = with_prompts(call, request);
  } else {
    requests.emplace_back(request).prompt =
        infill_prompt({.prefix = body["prompt"], .suffix = body["suffix"]}, call.model->service());
  }
  const auto writer = std::make_shared<TextWriter>(call, requests, echoes);
  start_reply(call, std::move(requests), writer);
}

void native_completion(const Call& call) {
  const Request request = read_native_request(call);
  start_reply(call, with_prompts(call, request), std::make_shared<NativeWriter>(call, request));
}

void infill(const Call& call) {
  const Field body = call.body();
  Request request = read_native_request(call);
  request.prompt = infill_prompt(
      {body["input_prefix"].required(), body["input_suffix"].required(), body["prompt"], body["input_extra"]},
      call.model->service());
  const auto writer = std::make_shared<NativeWriter>(call, request);
  start_reply(call, std::move(request), writer);
}

}  // namespace hearth::server
