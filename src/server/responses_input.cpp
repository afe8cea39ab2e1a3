#include "server/responses_input.h"

#include "base/limits.h"
#include "server/request_fields.h"

namespace hearth::server {
namespace {

std::string flat_name(const std::string& space, const std::string& name) {
  return space.empty() || space.ends_with("__") ? space + name : space + "__" + name;
}

// Hosted tools, such as web search, are left out.
void add_tool(const Field& field, const std::string& space, ResponsesInput& input) {
  const std::string& type = field["type"].text();
  if (type != "function" && type != "custom") return;
  Tool tool = read_tool(field, "parameters");
  ToolOrigin origin{tool.name, space, type == "custom"};
  if (origin.is_custom) {
    tool.parameters = R"({"type":"object","properties":{"input":{"type":"string"}},"required":["input"]})";
    if (const Field grammar = field["format"]["definition"]) {
      add_line(tool.description, "The input must follow this grammar:\n" + grammar.text());
    }
  }
  tool.name = flat_name(space, tool.name);
  input.origins[tool.name] = std::move(origin);
  input.conversation.tools.push_back(std::move(tool));
}

void read_tools(const Field& tools, ResponsesInput& input) {
  for (const Field& tool : tools.items(limits::kTools)) {
    add_tool(tool, "", input);
    if (tool["type"].text() != "namespace") continue;
    for (const Field& member : tool["tools"].items(limits::kTools))
      add_tool(member, tool["name"].text(), input);
  }
}

// An assistant's turn comes as several items: reasoning, text and calls.
Message& assistant_turn(std::vector<Message>& messages) {
  if (messages.empty() || messages.back().role != Role::Assistant) messages.push_back({Role::Assistant});
  return messages.back();
}

void read_item(const Field& item, std::vector<Message>& messages) {
  const std::string type = item.required()["type"].text("message");
  if (type == "message") {
    const Role role = read_role(item["role"]);
    if (role != Role::Assistant) messages.push_back({role});
    Message& message = role == Role::Assistant ? assistant_turn(messages) : messages.back();
    add_line(message.content, read_text(item["content"].required()));
  } else if (type == "reasoning") {
    std::string text = read_text(item["content"]);
    if (text.empty()) text = read_text(item["summary"]);
    if (!text.empty()) add_line(assistant_turn(messages).reasoning, text);
  } else if (type == "function_call" || type == "custom_tool_call") {
    assistant_turn(messages).tool_calls.push_back(
        {item["call_id"].text(), flat_name(item["namespace"].text(""), item["name"].text()),
         type == "function_call" ? read_arguments(item["arguments"])
                                 : R"({"input":)" + item["input"].required().json() + "}"});
  } else if (type == "function_call_output" || type == "custom_tool_call_output") {
    messages.push_back(
        {.role = Role::Tool, .content = read_text(item["output"]), .tool_call_id = item["call_id"].text()});
  } else if (!type.ends_with("_call")) {  // of a hosted tool
    item.reject(fmt::format("has the type '{:.100}', which this server does not know", type));
  }
}

}  // namespace

ResponsesInput read_responses_input(const Call& call) {
  const Field body = call.body();
  if (const Field stored = body.first_of({"previous_response_id", "conversation"})) {
    stored.reject(
        "is not supported, since this server stores no responses; send the whole history as 'input'");
  }
  ResponsesInput input{start_conversation(call)};
  std::vector<Message>& messages = input.conversation.messages;
  if (std::string instructions = body["instructions"].text(""); !instructions.empty()) {
    messages.push_back({Role::System, std::move(instructions)});
  }
  if (body["input"].is_text()) {
    messages.push_back({Role::User, body["input"].text()});
  } else {
    for (const Field& item : read_messages(body["input"])) read_item(item, messages);
  }
  read_tools(body["tools"], input);
  read_tool_choice(body["tool_choice"], input.conversation);
  read_effort(body["reasoning"]["effort"], input.conversation);
  return input;
}

}  // namespace hearth::server
