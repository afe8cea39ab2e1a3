#pragma once

#include <map>
#include <string>

#include "chat/conversation.h"
#include "server/call.h"

namespace hearth::server {

// What a tool was before it became a plain function for the model.
struct ToolOrigin {
  std::string name = {};
  std::string space = {};  // its namespace, if any
  bool is_custom = false;  // takes free text, which the model gives as the argument "input"
};

struct ResponsesInput {
  Conversation conversation;
  std::map<std::string, ToolOrigin> origins = {};  // by the names that the model sees
};

ResponsesInput read_responses_input(const Call& call);

}  // namespace hearth::server
