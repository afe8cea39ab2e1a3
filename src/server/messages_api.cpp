// Anthropic's messages.

#include "base/json.h"
#include "base/limits.h"
#include "server/reply_job.h"
#include "server/request_fields.h"
#include "server/text.h"

namespace hearth::server {
namespace {

using Kind = ReplyDelta::Kind;

// Claude Code's billing line changes with each request, and would void the cache from the first token on.
std::string read_system(const Field& system) {
  std::string text;
  for (const Field& block : system.is_list() ? system.items() : std::vector{system}) {
    std::string_view part = read_text_part(block);
    if (part.starts_with("x-anthropic-billing-header:")) {
      part.remove_prefix(std::min(part.find('\n'), part.size() - 1) + 1);
    }
    add_line(text, part);
  }
  return text;
}

Message read_tool_result(const Field& block) {
  Message result{.role = Role::Tool,
                 .content = read_text(block["content"]),
                 .tool_call_id = block["tool_use_id"].text()};
  if (block["is_error"].flag(false) && result.content.empty()) result.content = "Error";
  return result;
}

// Tool results become messages of their own, ahead of the text beside them.
void read_message(const Field& field, std::vector<Message>& messages) {
  field.required()["role"].one_of({"user", "assistant", "system"});
  Message message{read_role(field["role"])};
  const Field content = field["content"].required();
  bool has_results = false;
  if (message.role == Role::System) {
    message.content = read_system(content);
  } else if (!content.is_list()) {
    message.content = content.text();
  } else {
    for (const Field& block : content.items()) {
      const std::string& type = block["type"].text();
      if (type == "tool_result") {
        messages.push_back(read_tool_result(block));
        has_results = true;
      } else if (type == "tool_use") {
        message.tool_calls.push_back(
            {block["id"].text(), block["name"].text(), read_arguments(block["input"])});
      } else if (type == "thinking") {
        add_line(message.reasoning, block["thinking"].text());
      } else if (type != "redacted_thinking") {
        add_line(message.content, read_text_part(block));
      }
    }
  }
  if (!has_results || !message.content.empty()) messages.push_back(std::move(message));
}

Conversation read_conversation(const Call& call) {
  const Field body = call.body();
  Conversation conversation = start_conversation(call);
  if (std::string system = body["system"] ? read_system(body["system"]) : ""; !system.empty()) {
    conversation.messages.push_back({Role::System, std::move(system)});
  }
  for (const Field& message : read_messages(body["messages"])) read_message(message, conversation.messages);
  continue_prefill(conversation);

  // Tools of other types run on Anthropic's servers, or have a schema that only its models know.
  for (const Field& tool : body["tools"].items(limits::kTools)) {
    if (tool["type"].text("custom") == "custom")
      conversation.tools.push_back(read_tool(tool, "input_schema"));
  }
  read_tool_choice(body["tool_choice"], conversation);
  read_effort(body["output_config"]["effort"], conversation);
  if (const Field thinking = body["thinking"]) {
    conversation.thinking = thinking["type"].one_of({"enabled", "adaptive", "disabled"}) != "disabled";
  }
  return conversation;
}

// A call that the token limit has cut off has no input.
Json input_json(const std::string& arguments) {
  try {
    Json input = parse_json(arguments, "the arguments");
    if (input.is_object()) return input;
  } catch (const Error&) {
  }
  return Json::object();
}

Json thinking_block(const std::string& text) {
  return {{"type", "thinking"}, {"thinking", text}, {"signature", ""}};
}
Json text_block(const std::string& text) { return {{"type", "text"}, {"text", text}}; }
Json tool_block(const std::string& id, const std::string& name, const Json& input) {
  return {{"type", "tool_use"}, {"id", id}, {"name", name}, {"input", input}};
}

Json usage_json(size_t prompt_tokens, size_t cached_tokens, size_t reply_tokens) {
  return {{"input_tokens", prompt_tokens - cached_tokens},
          {"cache_read_input_tokens", cached_tokens},
          {"cache_creation_input_tokens", 0},
          {"output_tokens", reply_tokens}};
}

Json usage_json(const Finished& end) {
  return usage_json(end.prompt_tokens, end.timings.cached_tokens, end.timings.reply_tokens);
}

Json stop_json(const Choice& choice) {
  const char* reason = choice.message.tool_calls.empty() ? "end_turn" : "tool_use";
  if (choice.was_cut()) reason = "max_tokens";
  if (choice.end.reason != Finish::StopString) return {{"stop_reason", reason}, {"stop_sequence", nullptr}};
  return {{"stop_reason", "stop_sequence"}, {"stop_sequence", choice.end.stop_string}};
}

class MessagesWriter final : public ReplyWriter {
 public:
  explicit MessagesWriter(const Call& call) : model_(call.model->name) {}

  HttpResponse whole(Choices choices) override {
    const Choice& choice = choices.front();
    const Message& message = choice.message;
    Json json = empty_message(usage_json(choice.end));
    Json& blocks = json["content"];
    if (!message.reasoning.empty()) blocks.push_back(thinking_block(message.reasoning));
    if (!message.content.empty()) blocks.push_back(text_block(message.content));
    for (const ToolCall& call : message.tool_calls) {
      blocks.push_back(tool_block(call.id, call.name, input_json(call.arguments)));
    }
    json.update(stop_json(choice));
    json["timings"] = timings_json(choice.end.timings);
    return json_response(json);
  }

  // Only now is it known how much of the prompt is cached.
  void start(const Started& started) override {
    send("message_start",
         {{"message", empty_message(usage_json(started.prompt_tokens, started.cached_tokens, 0))}});
  }

  void add(size_t /*index*/, const Choice& /*choice*/, const Output& output) override {
    for (const ReplyDelta& delta : output.deltas) {
      if (delta.kind == Kind::Call) {
        open_block(Kind::Call, tool_block(delta.call_id, delta.text, Json::object()));
      } else if (delta.kind == Kind::Arguments) {
        send_delta({{"type", "input_json_delta"}, {"partial_json", delta.text}});
      } else if (delta.kind == Kind::Reasoning) {
        if (open_ != delta.kind) open_block(delta.kind, thinking_block(""));
        send_delta({{"type", "thinking_delta"}, {"thinking", delta.text}});
      } else {
        if (open_ != delta.kind) open_block(delta.kind, text_block(""));
        send_delta({{"type", "text_delta"}, {"text", delta.text}});
      }
    }
  }

  void finish(size_t /*index*/, const Choice& choice) override {
    close_block();
    send("message_delta", {{"delta", stop_json(choice)},
                           {"usage", usage_json(choice.end)},
                           {"timings", timings_json(choice.end.timings)}});
    send("message_stop", Json::object());
  }

  void fail(const Problem& problem) override { send("error", error_json(problem, Dialect::Anthropic)); }
  void keep_alive() override { send("ping", Json::object()); }

 private:
  Json empty_message(const Json& usage) const {
    return {
        {"id", random_id("msg_")},  {"type", "message"},      {"role", "assistant"},      {"model", model_},
        {"content", Json::array()}, {"stop_reason", nullptr}, {"stop_sequence", nullptr}, {"usage", usage}};
  }

  void open_block(Kind kind, const Json& block) {
    close_block();
    open_ = kind;
    send("content_block_start", {{"index", index_}, {"content_block", block}});
  }

  void send_delta(const Json& delta) { send("content_block_delta", {{"index", index_}, {"delta", delta}}); }

  void close_block() {
    if (!open_) return;
    if (open_ == Kind::Reasoning) send_delta({{"type", "signature_delta"}, {"signature", ""}});
    send("content_block_stop", {{"index", index_++}});
    open_.reset();
  }

  std::string model_;
  std::optional<Kind> open_;
  size_t index_ = 0;  // of the block that is open, or opens next
};

}  // namespace

void messages(const Call& call) {
  const Field body = call.body();
  Request request = read_request(call);
  request.prompt = read_conversation(call);
  read_output_format(body["output_config"]["format"], request);
  read_output_format(body["output_format"], request);
  if (const Field budget = body["thinking"]["budget_tokens"]) request.reasoning_budget = budget.integer(0);
  start_reply(call, std::move(request), std::make_shared<MessagesWriter>(call));
}

void count_message_tokens(const Call& call) { answer_token_count(call, read_conversation(call)); }

}  // namespace hearth::server
