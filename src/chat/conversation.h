#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hearth {

enum class Role : uint8_t { System, User, Assistant, Tool };

struct ToolCall {
  std::string id = {};
  std::string name = {};
  std::string arguments = {};  // the text of a JSON object; in a history it may be cut off or invalid
  bool operator==(const ToolCall&) const = default;
};

struct Message {
  Role role = Role::User;
  std::string content = {};
  std::string reasoning = {};             // of an assistant
  std::vector<ToolCall> tool_calls = {};  // of an assistant
  std::string tool_call_id = {};          // of a tool result: the call that it answers
  std::string name = {};                  // of a tool result: the tool; looked up by the id if empty
  bool operator==(const Message&) const = default;
};

struct Tool {
  std::string name;
  std::string description = {};
  std::string parameters = {};  // the text of a JSON schema; empty for none
};

// What every API and command translates its request into. None of its text can become a control token.
struct Conversation {
  enum class Next : uint8_t {
    Reply,     // open a new assistant turn
    Continue,  // leave the last message, an assistant's, open for the model to go on with
    Nothing,   // end after the last message
  };

  std::vector<Message> messages = {};
  std::vector<Tool> tools = {};
  Next next = Next::Reply;
  std::optional<bool> thinking = {};  // unset leaves the template's default
  std::string effort = {};            // of reasoning: minimal, low, medium, high, xhigh or max
  std::map<std::string, std::string> variables = {};  // more template variables, each as JSON text
  bool must_call = false;                             // the reply has to call a tool
  std::string named_tool = {};                        // if not empty, it has to call this one, once
};

}  // namespace hearth
