// OpenAI's chat completions.

#include "base/json.h"
#include "base/limits.h"
#include "server/reply_job.h"
#include "server/request_fields.h"

namespace hearth::server {
namespace {

constexpr size_t kDefaultTopLogprobs = 20;

Message read_message(const Field& field) {
  Message message{read_role(field.required()["role"]), read_text(field["content"])};
  if (message.role == Role::Assistant) {
    message.reasoning = field.first_of({"reasoning_content", "reasoning"}).text("");
    for (const Field& call : field["tool_calls"].items()) {
      const Field function = call["function"].required();
      message.tool_calls.push_back(
          {call["id"].text(""), function["name"].text(), read_arguments(function["arguments"])});
    }
  } else if (message.role == Role::Tool) {
    message.tool_call_id = field["tool_call_id"].text("");
    message.name = field["name"].text("");
  } else {
    field["content"].required();
  }
  return message;
}

Conversation read_conversation(const Call& call) {
  const Field body = call.body();
  Conversation conversation = start_conversation(call);
  for (const Field& message : read_messages(body["messages"])) {
    conversation.messages.push_back(read_message(message));
  }
  for (const Field& tool : body["tools"].items(limits::kTools)) {
    if (tool["type"]) tool["type"].one_of({"function"});
    conversation.tools.push_back(read_tool(tool["function"], "parameters"));
  }
  read_tool_choice(body["tool_choice"], conversation);
  if (!body["add_generation_prompt"].flag(true)) conversation.next = Conversation::Next::Nothing;
  if (body["continue_final_message"].flag(!body["add_generation_prompt"])) continue_prefill(conversation);
  return conversation;
}

Json call_json(const std::string& id, const std::string& name, const std::string& arguments) {
  return {{"id", id}, {"type", "function"}, {"function", {{"name", name}, {"arguments", arguments}}}};
}

Json message_json(const Message& message) {
  Json json = {{"role", "assistant"}, {"content", message.content}};
  if (message.content.empty() && !message.tool_calls.empty()) json["content"] = nullptr;
  if (!message.reasoning.empty()) json["reasoning_content"] = message.reasoning;
  for (const ToolCall& call : message.tool_calls) {
    json["tool_calls"].push_back(call_json(call.id, call.name, call.arguments));
  }
  return json;
}

class ChatWriter final : public CompletionWriter {
 public:
  ChatWriter(const Call& call, const Request& request)
      : CompletionWriter(call, {"chatcmpl-", "chat.completion", "chat.completion.chunk"}),
        tokenizer_(call.model->tokenizer()),
        wants_scores_(request.logprobs.has_value()),
        calls_(request.choices) {}

  HttpResponse whole(Choices choices) override {
    Json listed = Json::array();
    for (const Choice& choice : choices) {
      listed.push_back({{"index", listed.size()},
                        {"message", message_json(choice.message)},
                        {"logprobs", scores(choice.tokens())},
                        {"finish_reason", finish_reason(choice)}});
    }
    return whole_with(std::move(listed), choices);
  }

  void open(Choices choices) override {
    for (size_t index = 0; index < choices.size(); ++index) {
      Json listed = empty_choice(index);
      listed["delta"] = {{"role", "assistant"}, {"content", nullptr}};
      send_chunk(std::move(listed));
    }
  }

  // A step's scores go with its first delta, or alone while its text is held back.
  void add(size_t index, const Choice& /*choice*/, const Output& output) override {
    Json listed = empty_choice(index);
    if (!output.tokens.empty()) listed["logprobs"] = scores(output.tokens);
    for (const ReplyDelta& delta : output.deltas) {
      listed["delta"] = delta_json(delta, calls_[index]);
      send_chunk(std::exchange(listed, empty_choice(index)));
    }
    if (!listed["logprobs"].is_null()) send_chunk(std::move(listed));
  }

  void finish(size_t index, const Choice& choice) override { send_last_chunk(empty_choice(index), choice); }

 private:
  Json empty_choice(size_t index) const override {
    return {{"index", index}, {"delta", Json::object()}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
  }

  Json scores(std::span<const ScoredToken> tokens) const {
    return wants_scores_ ? Json{{"content", scores_json(tokens, tokenizer_)}} : Json();
  }

  static Json delta_json(const ReplyDelta& delta, size_t& calls) {
    if (delta.kind == ReplyDelta::Kind::Reasoning) return {{"reasoning_content", delta.text}};
    if (delta.kind == ReplyDelta::Kind::Content) return {{"content", delta.text}};
    const bool is_new = delta.kind == ReplyDelta::Kind::Call;
    Json call =
        is_new ? call_json(delta.call_id, delta.text, "") : Json{{"function", {{"arguments", delta.text}}}};
    calls += is_new ? 1 : 0;
    call["index"] = calls - 1;
    return {{"tool_calls", Json::array({call})}};
  }

  Tokenizer tokenizer_;
  bool wants_scores_;
  std::vector<size_t> calls_;  // sent so far, for each choice
};

}  // namespace

void chat_completions(const Call& call) {
  const Field body = call.body();
  Request request = read_request(call);
  request.prompt = read_conversation(call);
  const Field top = body.first_of({"top_logprobs", "n_probs"});
  const size_t top_count = top ? read_top_count(top) : kDefaultTopLogprobs;
  if (body["logprobs"].flag(top && top_count > 0)) request.logprobs = top_count;
  const auto writer = std::make_shared<ChatWriter>(call, request);
  start_reply(call, std::move(request), writer);
}

void count_chat_tokens(const Call& call) { answer_token_count(call, read_conversation(call)); }

void apply_template(const Call& call) {
  call.answer({{"prompt", call.model->service().chat_template().prompt(read_conversation(call)).text.text}});
}

}  // namespace hearth::server
