#include "chat/adapt.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "chat/literal_reader.h"
#include "chat/tags.h"

namespace hearth {
namespace {

using Messages = std::vector<Message>;

// Stands for a turn that a template insists on, and that some refuse to leave empty.
constexpr const char* kFiller = "...";

void add_paragraph(std::string& text, std::string_view more) {
  if (!text.empty() && !more.empty()) text += "\n\n";
  text += more;
}

// Gives each call an id in the template's style, and each result the id and name of its call. A result
// without a known id answers the oldest call that is still open.
void link_results(Messages& messages, Capabilities::CallIds style) {
  std::unordered_map<std::string, const ToolCall*> by_id;
  std::span<const ToolCall> open;
  size_t count = 0;
  for (Message& message : messages) {
    for (ToolCall& call : message.tool_calls) {
      if (!call.id.empty()) by_id[call.id] = &call;
      call.id = spell_call_id(call.id, call.name, count++, style);
    }
    if (message.role == Role::Assistant) open = message.tool_calls;
    if (message.role != Role::Tool) continue;
    const auto known = by_id.find(message.tool_call_id);
    const ToolCall* call = known != by_id.end() ? known->second : open.empty() ? nullptr : open.data();
    if (!open.empty()) open = open.subspan(1);
    if (message.name.empty()) message.name = call != nullptr ? call->name : "unknown";
    message.tool_call_id =
        call != nullptr ? call->id : spell_call_id(message.tool_call_id, message.name, count, style);
  }
}

// One call to a message, each followed by its result.
Messages serialize_calls(Messages messages) {
  Messages result;
  for (size_t at = 0; at < messages.size();) {
    Message message = std::move(messages[at++]);
    if (message.tool_calls.size() < 2) {
      result.push_back(std::move(message));
      continue;
    }
    std::vector<ToolCall> calls = std::exchange(message.tool_calls, {});
    std::unordered_map<std::string, size_t> positions;
    for (size_t index = 0; index < calls.size(); ++index) positions[calls[index].id] = index + 1;
    std::vector<Messages> answers(calls.size() + 1);  // the first holds those of no call
    for (; at < messages.size() && messages[at].role == Role::Tool; ++at) {
      Messages& group = answers[positions[messages[at].tool_call_id]];
      group.push_back(std::move(messages[at]));
    }
    for (size_t index = 0; index < calls.size(); ++index) {
      result.push_back(std::exchange(message, {Role::Assistant}));
      result.back().tool_calls = {std::move(calls[index])};
      result.insert(result.end(), answers[index + 1].begin(), answers[index + 1].end());
    }
    result.insert(result.end(), answers[0].begin(), answers[0].end());
  }
  return result;
}

void adapt_calls(Message& message, const Capabilities& can) {
  if (!can.tool_calls) {
    for (const ToolCall& call : std::exchange(message.tool_calls, {})) {
      add_paragraph(message.content, fmt::format(R"({{"name": {}, "arguments": {}}})", json_quoted(call.name),
                                                 call.arguments));
    }
  } else if (!can.content_with_reasoned_calls && !message.tool_calls.empty()) {
    add_paragraph(message.reasoning, std::exchange(message.content, {}));
  }
}

// Some templates drop the calls of a message that has content.
Messages separate_content(Messages messages) {
  Messages result;
  for (Message& message : messages) {
    if (!message.content.empty() && !message.tool_calls.empty()) {
      result.push_back(
          {Role::Assistant, std::exchange(message.content, {}), std::exchange(message.reasoning, {})});
    }
    result.push_back(std::move(message));
  }
  return result;
}

// After the leading system messages, which it is then joined to.
void describe_tools(const std::vector<Tool>& tools, Messages& messages) {
  std::string text = "## Tools\nYou have access to the following tools:";
  for (const Tool& tool : tools) {
    text += fmt::format("\n\n### {}\nDescription: {}\n\nParameters: {}", tool.name, tool.description,
                        tool.parameters.empty() ? "{}" : tool.parameters);
  }
  const auto is_system = [](const Message& message) { return message.role == Role::System; };
  messages.insert(std::find_if_not(messages.begin(), messages.end(), is_system), {Role::System, text});
}

std::string simple_type(const Json& schema) {
  const Json types = schema.is_object() ? schema.value("type", Json()) : Json();
  for (const Json& type : types) {
    if (type == "number" || type == "integer" || type == "boolean" || type == "array" || type == "object")
      return type;
  }
  return "string";
}

}  // namespace

std::string spell_call_id(std::string_view id, std::string_view name, size_t index,
                          Capabilities::CallIds style) {
  if (style == Capabilities::CallIds::Named) return fmt::format("functions.{}:{}", name, index);
  const bool fits = id.size() == 9 && std::all_of(id.begin(), id.end(), is_alphanumeric);
  if (style == Capabilities::CallIds::Any ? !id.empty() : fits) return std::string(id);
  return fmt::format("call{:05x}", index & 0xFFFFF);
}

void adapt(Conversation& conversation, const Capabilities& can) {
  link_results(conversation.messages, can.call_ids);
  Messages given = std::exchange(conversation.messages, {});
  if (can.tool_calls && !can.parallel_calls) given = serialize_calls(std::move(given));

  if (can.tool_calls && !can.calls_with_content) given = separate_content(std::move(given));
  if (!can.tools && !conversation.tools.empty()) describe_tools(conversation.tools, given);

  Messages& result = conversation.messages;
  bool leading = true;
  bool last_was_recast = false;
  for (Message& message : given) {
    leading = leading && message.role == Role::System;
    adapt_calls(message, can);
    const bool recast = message.role == Role::System
                            ? !(leading ? can.system_role : can.late_system)
                            : message.role == Role::Tool && !(can.tool_results && can.tool_calls);
    if (recast && message.role == Role::Tool)
      message.content = fmt::format("Result of {}:\n{}", message.name, message.content);
    if (recast) message.role = Role::User;
    const bool joins =
        !result.empty() && result.back().role == message.role && (leading || recast || last_was_recast);
    if (joins) {
      add_paragraph(result.back().content, message.content);
    } else {
      result.push_back(std::move(message));
    }
    last_was_recast = recast;
  }
}

void alternate_roles(Conversation& conversation) {
  Messages given = std::exchange(conversation.messages, {});
  Messages& result = conversation.messages;
  for (Message& message : given) {
    if (message.role == Role::System && !result.empty()) message.role = Role::User;
    const Role last = result.empty() ? Role::System : result.back().role;
    const bool awaits_result =
        last == Role::Tool || (last == Role::Assistant && !result.back().tool_calls.empty());
    if (message.role == Role::Tool && !awaits_result) message.role = Role::User;
    if (message.role == Role::User && awaits_result) result.push_back({Role::Assistant, kFiller});
    if (message.role == Role::Assistant && last == Role::System) result.push_back({Role::User, kFiller});
    if (message.role == Role::Assistant && message.content.empty() && message.tool_calls.empty())
      message.content = kFiller;

    if (result.empty() || result.back().role != message.role || awaits_result) {
      result.push_back(std::move(message));
    } else {
      add_paragraph(result.back().content, message.content);
      add_paragraph(result.back().reasoning, message.reasoning);
      result.back().tool_calls = std::move(message.tool_calls);
    }
  }
  if (result.empty() || result.back().role == Role::System) result.push_back({Role::User, kFiller});
}

void break_up_markers(Conversation& conversation, const std::vector<std::string>& markers) {
  for (Message& message : conversation.messages) {
    std::string text;
    std::string_view rest = message.content;
    for (const std::string_view tag : tags_in(message.content)) {
      if (std::none_of(markers.begin(), markers.end(),
                       [&](const std::string& marker) { return contains(marker, tag); }))
        continue;
      const size_t split = tag.data() + 1 - rest.data();
      text.append(rest.substr(0, split)).push_back(' ');
      rest.remove_prefix(split);
    }
    message.content = std::move(text.append(rest));
    message.reasoning.clear();
  }
}

void simplify_tools(Conversation& conversation) {
  for (Tool& tool : conversation.tools) {
    const Json schema = tool.parameters.empty() ? Json() : parse_json(tool.parameters, "a tool's schema");
    const auto member = [&](const char* name, const Json& fallback) {
      const bool usable =
          schema.is_object() && schema.contains(name) && schema[name].type() == fallback.type();
      return usable ? schema[name] : fallback;
    };
    const Json given = member("properties", Json::object());
    std::string properties;
    for (const auto& [name, property] : given.get_ref<const Json::object_t&>()) {
      const std::string type = simple_type(property);
      properties += fmt::format(
          R"({}{}: {{"type": "{}", "description": {}{}}})", properties.empty() ? "" : ", ", json_quoted(name),
          type, json_quoted(property.dump()), type == "array" ? R"(, "items": {"type": "string"})" : "");
    }
    tool.parameters = fmt::format(R"({{"type": "object", "properties": {{{}}}, "required": {}}})", properties,
                                  member("required", Json::array()).dump());
  }
}

}  // namespace hearth
