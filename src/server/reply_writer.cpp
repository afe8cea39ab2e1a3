#include "server/reply_writer.h"

#include "base/json.h"
#include "server/text.h"

namespace hearth::server {
namespace {

Json score_json(Token token, float logprob, const Tokenizer& tokenizer) {
  const std::string_view piece = tokenizer.piece(token);
  return {{"id", token},
          {"token", piece},
          {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())},
          {"logprob", logprob}};
}

void add_usage(Json& reply, Choices choices) {
  const Usage usage(choices);
  reply["usage"] = {{"prompt_tokens", usage.prompt_tokens},
                    {"completion_tokens", usage.timings.reply_tokens},
                    {"total_tokens", usage.prompt_tokens + usage.timings.reply_tokens},
                    {"prompt_tokens_details", {{"cached_tokens", usage.timings.cached_tokens}}},
                    {"completion_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}}};
  reply["timings"] = timings_json(usage.timings);
}

}  // namespace

std::vector<ScoredToken> Choice::tokens() const {
  std::vector<ScoredToken> all;
  for (const Output& output : outputs) all.insert(all.end(), output.tokens.begin(), output.tokens.end());
  return all;
}

// Choices run side by side, so their times do not add up.
Usage::Usage(Choices choices) {
  for (const Choice& choice : choices) {
    const Timings& own = choice.end.timings;
    if (choice.end.choice == 0) {
      prompt_tokens += choice.end.prompt_tokens;
      timings.cached_tokens += own.cached_tokens;
      timings.prompt_tokens += own.prompt_tokens;
    }
    reasoning_tokens += choice.end.reasoning_tokens;
    timings.reply_tokens += own.reply_tokens;
    timings.prompt_seconds = std::max(timings.prompt_seconds, own.prompt_seconds);
    timings.reply_seconds = std::max(timings.reply_seconds, own.reply_seconds);
    timings.drafts += own.drafts;
  }
}

void ReplyWriter::fail(const Problem& problem) { send(error_json(problem, Dialect::OpenAi)); }

void ReplyWriter::send(const Json& data) { events_ += fmt::format("data: {}\n\n", to_text(data)); }

void ReplyWriter::send(std::string_view name, const Json& data) {
  Json typed = {{"type", name}};
  typed.update(data);
  events_ += fmt::format("event: {}\n", name);
  send(typed);
}

Json timings_json(const Timings& timings) {
  Json json = {{"cache_n", timings.cached_tokens}};
  const auto add = [&](const std::string& phase, size_t tokens, double seconds) {
    json[phase + "_n"] = tokens;
    json[phase + "_ms"] = seconds * 1000;
    json[phase + "_per_token_ms"] = tokens > 0 ? seconds * 1000 / tokens : 0;
    json[phase + "_per_second"] = seconds > 0 ? tokens / seconds : 0;
  };
  add("prompt", timings.prompt_tokens, timings.prompt_seconds);
  add("predicted", timings.reply_tokens, timings.reply_seconds);
  if (const DraftCounts drafts = timings.drafts.total(); drafts.drafted > 0) {
    json["draft_n"] = drafts.drafted;
    json["draft_n_accepted"] = drafts.accepted;
  }
  for (size_t source = 0; source < kDraftSources; ++source) {
    const DraftCounts& counts = timings.drafts.sources[source];
    if (counts.drafted == 0) continue;
    json["draft_sources"][std::string(kDraftSourceNames[source])] = {
        {"calls", counts.calls},
        {"drafted", counts.drafted},
        {"accepted", counts.accepted},
        {"begin_ms", counts.begin_seconds * 1000},
        {"draft_ms", counts.draft_seconds * 1000},
        {"accept_ms", counts.accept_seconds * 1000}};
  }
  return json;
}

Json progress_json(const PromptProgress& progress) {
  return {{"total", progress.prompt_tokens},
          {"cache", progress.cached_tokens},
          {"processed", progress.done_tokens},
          {"time_ms", static_cast<int64_t>(progress.seconds * 1000)}};
}

Json scores_json(std::span<const ScoredToken> tokens, const Tokenizer& tokenizer) {
  Json list = Json::array();
  for (const ScoredToken& scored : tokens) {
    Json& top = list.emplace_back(score_json(scored.token, scored.logprob, tokenizer))["top_logprobs"];
    top = Json::array();
    for (const TokenLogprob& other : scored.top)
      top.push_back(score_json(other.token, other.logprob, tokenizer));
  }
  return list;
}

CompletionWriter::CompletionWriter(const Call& call, const Names& names)
    : names_(names),
      id_(random_id(names.id_prefix)),
      model_(call.model->name),
      wants_usage_(call.body()["stream_options"]["include_usage"].flag(false)),
      wants_progress_(call.body()["return_progress"].flag(false)) {}

Json CompletionWriter::frame(const char* object, Json listed) const {
  Json json = {{"id", id_},
               {"object", object},
               {"created", created_},
               {"model", model_},
               {"system_fingerprint", kBuild},
               {"choices", nullptr}};
  json["choices"] = std::move(listed);
  return json;
}

HttpResponse CompletionWriter::whole_with(Json listed, Choices choices) const {
  Json json = frame(names_.whole, nullptr);
  add_usage(json, choices);
  json["choices"] = std::move(listed);  // last, since an object that grows copies its members
  return json_response(json);
}

void CompletionWriter::advance(size_t index, const PromptProgress& progress) {
  if (!wants_progress_) return;
  Json chunk = frame(names_.chunk, Json::array({empty_choice(index)}));
  chunk["prompt_progress"] = progress_json(progress);
  send(chunk);
}

void CompletionWriter::send_chunk(Json listed) {
  send(frame(names_.chunk, Json::array({std::move(listed)})));
}

void CompletionWriter::send_last_chunk(Json listed, const Choice& choice) {
  listed["finish_reason"] = finish_reason(choice);
  Json chunk = frame(names_.chunk, Json::array({std::move(listed)}));
  chunk["timings"] = timings_json(choice.end.timings);
  send(chunk);
}

void CompletionWriter::close(Choices choices) {
  if (wants_usage_) {
    Json chunk = frame(names_.chunk, Json::array());
    add_usage(chunk, choices);
    send(chunk);
  }
  send_done();
}

const char* CompletionWriter::finish_reason(const Choice& choice) {
  if (choice.was_cut()) return "length";
  return choice.message.tool_calls.empty() ? "stop" : "tool_calls";
}

}  // namespace hearth::server
