#include "chat/renderer.h"

#include <algorithm>

#include "chat/tags.h"
#include "jinja/builtins.h"
#include "jinja/json_values.h"
#include "jinja/print.h"

namespace hearth {
namespace {

using jinja::Value;

// A probe is a few hundred bytes, and there are dozens of them at each load.
constexpr size_t kProbeSteps = 1'000'000;
constexpr size_t kProbeOutput = 2 * limits::kTemplateBytes;

// The accepted level that is nearest to `effort`, the higher one if two are. Empty if there is none.
std::string_view nearest_effort(std::string_view effort, const std::vector<std::string>& accepted) {
  const auto rank = [](std::string_view level) {
    return std::find(std::begin(kEfforts), std::end(kEfforts), level) - kEfforts;
  };
  std::string_view nearest;
  for (const std::string& level : accepted) {
    if (nearest.empty() || std::abs(rank(level) - rank(effort)) <= std::abs(rank(nearest) - rank(effort)))
      nearest = level;
  }
  return nearest;
}

// Roles, member names and the model's own tokens are trusted. Everything else is the request's.
class Speller {
 public:
  Speller(jinja::Heap& heap, const Renderer& renderer, std::span<const std::string> history_markers)
      : heap_(heap), renderer_(renderer), can_(renderer.capabilities), history_markers_(history_markers) {}

  Value variables(const Conversation& conversation) {
    const Value all = heap_.dict({{"documents", Value::none()}});
    if (conversation.thinking || conversation.effort == "none") {
      for (const char* name : {"enable_thinking", "thinking"}) {
        set(all, name, Value::boolean(conversation.thinking.value_or(false)));
      }
    }
    if (!conversation.effort.empty() && conversation.effort != "none" && !can_.efforts.empty()) {
      set(all, "reasoning_effort", Value::trusted(nearest_effort(conversation.effort, can_.efforts)));
    }
    set_tools(all, conversation.tools);
    for (const auto& [name, json] : conversation.variables) {
      set(all, name, jinja::parse_value(heap_, json, fmt::format("the template variable {:.80}", name)));
    }
    const Value messages = heap_.list();
    for (const Message& one : conversation.messages) heap_.append(*messages.list, message(one));
    set(all, "messages", messages);
    set(all, "add_generation_prompt", Value::boolean(conversation.next != Conversation::Next::Nothing));
    set(all, "bos_token", Value::trusted(renderer_.bos));
    set(all, "eos_token", Value::trusted(renderer_.eos));
    return all;
  }

 private:
  void set(const Value& dict, std::string_view name, const Value& value) {
    heap_.set(*dict.dict, Value::trusted(name), value);
  }

  void set_tools(const Value& all, const std::vector<Tool>& tools) {
    const Value list = heap_.list();
    for (const Tool& tool : tools) {
      const std::string_view schema = tool.parameters.empty() ? R"({"type": "object", "properties": {}})"
                                                              : std::string_view(tool.parameters);
      const Value function =
          heap_.dict({{"name", Value::untrusted(tool.name)},
                      {"description", Value::untrusted(tool.description)},
                      {"parameters", jinja::parse_value(heap_, schema, "a tool's schema")}});
      heap_.append(*list.list, heap_.dict({{"type", Value::trusted("function")}, {"function", function}}));
    }
    if (can_.tools_as_text) {
      const Value pattern = Value::trusted("%b %d %Y");
      set(all, "functions", jinja::to_json(heap_, list));
      set(all, "datetime", jinja::find_function("strftime_now")->run({heap_, {&pattern, 1}, {}}));
    }
    if (!tools.empty() || can_.no_tools == Capabilities::NoTools::EmptyList) {
      set(all, "tools", list);
    } else if (can_.no_tools == Capabilities::NoTools::Null) {
      set(all, "tools", Value::none());
    }
  }

  Value arguments(const ToolCall& call) {
    std::string_view text = trimmed(call.arguments).empty() ? "{}" : std::string_view(call.arguments);
    Value object;
    try {
      object = jinja::parse_value(heap_, text, "arguments");
    } catch (const Error&) {
      // Handled below, with valid JSON that is no object.
    }
    if (object.is(jinja::Kind::Dict)) return can_.string_arguments ? Value::untrusted(text) : object;
    // The model sees what it wrote, next to the error that the tool's result reports.
    object = heap_.dict({{"invalid_arguments", Value::untrusted(text)}});
    return can_.string_arguments ? jinja::to_json(heap_, object) : object;
  }

  Value content(const Message& message) {
    const Value text = message.role == Role::Assistant
                           ? with_trusted_markers(heap_, message.content, history_markers_)
                           : Value::untrusted(message.content);
    const bool reasons = can_.reasoning_part && !message.reasoning.empty();
    const bool only_calls = message.content.empty() && !message.tool_calls.empty();
    if (only_calls && !reasons && can_.null_content) return Value::none();
    if (!can_.typed_content && !reasons) return text;
    const Value parts = heap_.list();
    const auto add = [&](std::string_view type, const Value& value) {
      heap_.append(*parts.list, heap_.dict({{"type", Value::trusted(type)}, {type, value}}));
    };
    if (reasons) add("thinking", Value::untrusted(message.reasoning));
    if (!only_calls) add("text", text);
    return parts;
  }

  Value message(const Message& message) {
    constexpr std::string_view kRoles[] = {"system", "user", "assistant", "tool"};
    const Value dict = heap_.dict(
        {{"role", Value::trusted(kRoles[static_cast<size_t>(message.role)])}, {"content", content(message)}});
    if (!message.reasoning.empty() && !can_.reasoning_member.empty()) {
      set(dict, can_.reasoning_member, Value::untrusted(message.reasoning));
    }
    if (message.role == Role::Tool) {
      set(dict, "tool_call_id", Value::untrusted(message.tool_call_id));
      set(dict, "name", Value::untrusted(message.name));
    }
    if (message.tool_calls.empty()) return dict;
    const Value calls = heap_.list();
    for (const ToolCall& call : message.tool_calls) {
      const Value function =
          heap_.dict({{"name", Value::untrusted(call.name)}, {"arguments", arguments(call)}});
      heap_.append(*calls.list, heap_.dict({{"id", Value::untrusted(call.id)},
                                            {"type", Value::trusted("function")},
                                            {"function", function}}));
    }
    set(dict, "tool_calls", calls);
    return dict;
  }

  jinja::Heap& heap_;
  const Renderer& renderer_;
  const Capabilities& can_;
  std::span<const std::string> history_markers_;
};

}  // namespace

MarkedText Renderer::render(const Conversation& conversation,
                            std::span<const std::string> history_markers) const {
  jinja::Heap heap;
  return compiled.render(heap, Speller(heap, *this, history_markers).variables(conversation));
}

std::string Renderer::probe(const Conversation& conversation, jinja::Usage* usage) const {
  jinja::Heap heap({.usage = usage,
                    .most_steps = kProbeSteps,
                    .most_output = kProbeOutput,
                    .most_memory = 32 * kProbeOutput});
  try {
    return compiled.render(heap, Speller(heap, *this, {}).variables(conversation)).text;
  } catch (const Error&) {
    return {};
  }
}

Value with_trusted_markers(jinja::Heap& heap, std::string_view text, std::span<const std::string> markers) {
  Value string = Value::untrusted(text);
  for (const std::string& marker : markers) {
    for (size_t at = 0; (at = text.find(marker, at)) != kNowhere; at += marker.size()) {
      if (string.marks == nullptr) string = jinja::concatenate(heap, {&string, 1});
      std::fill_n(string.marks + at, marker.size(), jinja::kTemplateByte);
    }
  }
  return string;
}

}  // namespace hearth
