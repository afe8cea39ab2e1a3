#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace hearth {

// What a template supports and how it wants a conversation spelled, found by rendering probes.
struct Capabilities {
  enum class NoTools : uint8_t { Null, Undefined, EmptyList };
  enum class CallIds : uint8_t {
    Any,
    NineCharacters,
    Named,  // functions.NAME:INDEX, because the template prints the id and not the name
  };

  bool system_role = false;
  bool late_system = false;  // a system message after the first turn is rendered where it stands
  bool tools = false;
  bool tool_calls = false;
  bool tool_results = false;
  bool parallel_calls = false;
  bool calls_with_content = true;
  bool content_with_reasoned_calls = true;  // one message may have all three

  bool typed_content = false;     // content must be a list of parts
  bool string_arguments = false;  // arguments must be JSON text, not an object
  bool null_content = false;      // a message with only calls must have null content
  bool tools_as_text = false;     // it needs the variables `functions`, as JSON text, and `datetime`
  NoTools no_tools = NoTools::Null;
  CallIds call_ids = CallIds::Any;

  std::string reasoning_member = {};      // of an assistant's message; empty if there is none
  bool reasoning_part = false;            // reasoning is a part of the content instead
  std::vector<std::string> efforts = {};  // the values of reasoning_effort that it accepts

  std::set<std::string, std::less<>> used = {};  // variables and members, as "messages[].content"

  bool has_thinking_switch() const { return used.contains("enable_thinking") || used.contains("thinking"); }
};

}  // namespace hearth
