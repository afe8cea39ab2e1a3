#include <algorithm>

#include "chat/adapt.h"
#include "chat/probes.h"
#include "chat/tags.h"

namespace hearth {

namespace probe {

std::string tool_name(size_t index) { return fmt::format("zq_tool_{:c}", static_cast<char>('a' + index)); }

ToolCall call(size_t index, const Capabilities& capabilities) {
  ToolCall call{{}, tool_name(index), fmt::format(R"({{"{}": "{}"}})", kKey, kValue)};
  call.id = spell_call_id(fmt::format("zq_call_id_{:c}", static_cast<char>('a' + index)), call.name, index,
                          capabilities.call_ids);
  return call;
}

std::vector<Tool> tools() {
  const std::string schema = fmt::format(
      R"({{"type": "object", "properties": {{"{0}": {{"type": "string", "description": "A text."}},)"
      R"("{1}": {{"type": "string", "description": "A text."}},)"
      R"("{2}": {{"type": "integer", "description": "A number."}}}}, "required": ["{0}"]}})",
      kKey, kOtherKey, kNumberKey);
  return {{tool_name(0), "A tool.", schema},
          {tool_name(1), "A tool.", schema},
          {tool_name(2), "A tool.", schema}};
}

Conversation exchange(const Message& answer) {
  return {.messages = {{Role::User, kQuestion}, answer},
          .tools = answer.tool_calls.empty() ? std::vector<Tool>() : tools(),
          .next = Conversation::Next::Nothing,
          .thinking = true};
}

}  // namespace probe

namespace {

using namespace probe;

constexpr const char* kInstruction = "Zq-instruction";
constexpr const char* kResult = "Zq-result";

bool in_order(std::string_view text, std::initializer_list<std::string_view> parts) {
  size_t at = 0;
  return std::all_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return (at = text.find(part, at)) != kNowhere; });
}

class Learner {
 public:
  explicit Learner(Renderer& renderer) : renderer_(renderer), can_(renderer.capabilities) {}

  void learn() {
    learn_content();
    learn_roles();
    learn_calls();
    learn_reasoning();
    learn_efforts();
  }

 private:
  std::string render(const Conversation& conversation) { return renderer_.probe(conversation, &can_.used); }

  void learn_content() {
    using NoTools = Capabilities::NoTools;
    can_.tools_as_text = render({{{Role::User, kQuestion}}}).empty() && can_.used.contains("functions");
    for (const bool typed : {false, true}) {
      for (const NoTools no_tools : {NoTools::Null, NoTools::Undefined, NoTools::EmptyList}) {
        can_.typed_content = typed;
        can_.no_tools = no_tools;
        if (contains(render({{{Role::User, kQuestion}}}), kQuestion)) return;
      }
    }
    can_.typed_content = false;
    can_.no_tools = NoTools::Null;
  }

  void learn_roles() {
    const Message instruction{Role::System, kInstruction};
    const Message question{Role::User, kQuestion};
    can_.system_role = contains(render({{instruction, question}}), kInstruction);
    std::vector<Message> late = {question, {Role::Assistant, kAnswer}, instruction, {Role::User, kFollowUp}};
    const auto stays = [&] { return in_order(render({late}), {kAnswer, kInstruction, kFollowUp}); };
    can_.late_system = can_.system_role && stays();
    late.insert(late.begin(), {Role::System, "Zq-opening"});
    can_.late_system = can_.late_system && stays();
    can_.tools = contains(render({{question}, tools()}), tool_name(0));
  }

  Message calls(size_t count) const {
    Message message{Role::Assistant};
    for (size_t index = 0; index < count; ++index) message.tool_calls.push_back(call(index, can_));
    return message;
  }

  // What follows the question when `count` calls are made and answered.
  std::string render_loop(size_t count) {
    Conversation conversation = exchange(calls(count));
    conversation.next = Conversation::Next::Reply;
    for (const ToolCall& made : calls(count).tool_calls) {
      conversation.messages.push_back(
          {.role = Role::Tool, .content = kResult, .tool_call_id = made.id, .name = made.name});
    }
    const std::string text = render(conversation);
    return text.substr(std::min(text.find(kQuestion), text.size()));
  }

  bool shows_call() {
    const std::string text = render_loop(1);
    const bool as_python = contains(text, fmt::format("{{'{}': '{}'}}", kKey, kValue));
    return in_order(text, {tool_name(0), kValue}) && !as_python;
  }

  bool find_call_spelling() {
    using CallIds = Capabilities::CallIds;
    for (const CallIds ids : {CallIds::Any, CallIds::NineCharacters, CallIds::Named}) {
      for (const bool as_string : {false, true}) {
        for (const bool null_content : {false, true}) {
          can_.call_ids = ids;
          can_.string_arguments = as_string;
          can_.null_content = null_content;
          if (shows_call()) return true;
        }
      }
    }
    can_.call_ids = CallIds::Any;
    can_.string_arguments = can_.null_content = false;
    return false;
  }

  void learn_calls() {
    can_.tool_calls = find_call_spelling();
    can_.tool_results = contains(render_loop(1), kResult);
    can_.calls_with_content =
        contains(render(exchange({Role::Assistant, kAnswer, "", calls(1).tool_calls})), kValue);
    can_.parallel_calls =
        can_.tool_calls && in_order(render_loop(2), {tool_name(0), kValue, tool_name(1), kValue});
  }

  bool shows_reasoning() {
    Message with_call = calls(1);
    with_call.reasoning = kReasoning;
    for (const Message& answer : {Message{Role::Assistant, kAnswer, kReasoning}, with_call}) {
      const std::string text = render(exchange(answer));
      // A template that prints the parts of the content whole shows their type as well.
      if (contains(text, kReasoning) && !contains(text, "'thinking'") && !contains(text, "\"thinking\""))
        return true;
    }
    return false;
  }

  // The usage statistics name the members that are worth trying.
  void learn_reasoning() {
    constexpr std::string_view kPrefix = "messages[].";
    render(exchange({Role::Assistant, kAnswer}));
    const jinja::Usage used = can_.used;
    size_t tries = 0;
    for (const std::string& path : used) {
      if (!path.starts_with(kPrefix) || !names_reasoning(path)) continue;
      can_.reasoning_member = path.substr(kPrefix.size());
      if (++tries > 8 || shows_reasoning()) break;
      can_.reasoning_member.clear();
    }
    if (can_.reasoning_member.empty()) {
      can_.reasoning_part = true;
      can_.reasoning_part = shows_reasoning();
    }
    const Message all{Role::Assistant, kAnswer, kReasoning, calls(1).tool_calls};
    can_.content_with_reasoned_calls = !can_.tool_calls || !render(exchange(all)).empty();
  }

  // A level is not accepted if the template refuses it, or writes the name of another level for it.
  void learn_efforts() {
    if (!can_.used.contains("reasoning_effort")) return;
    std::vector<std::string> prompts;
    for (const std::string_view level : kEfforts) {
      prompts.push_back(
          lower_case(render({.messages = {{Role::User, kQuestion}},
                             .thinking = true,
                             .variables = {{"reasoning_effort", fmt::format("\"{}\"", level)}}})));
    }
    const auto is_named = [&](size_t level) {
      const auto lacks_it = [&](const std::string& prompt) {
        return !prompt.empty() && !contains(prompt, kEfforts[level]);
      };
      return contains(prompts[level], kEfforts[level]) &&
             std::any_of(prompts.begin(), prompts.end(), lacks_it);
    };
    for (size_t level = 0; level < prompts.size(); ++level) {
      bool accepted = !prompts[level].empty();
      for (size_t other = 0; other < prompts.size() && !is_named(level); ++other) {
        accepted = accepted && !(prompts[other] == prompts[level] && is_named(other));
      }
      if (accepted) can_.efforts.emplace_back(kEfforts[level]);
    }
  }

  Renderer& renderer_;
  Capabilities& can_;
};

}  // namespace

void learn_capabilities(Renderer& renderer) { Learner(renderer).learn(); }

}  // namespace hearth
