#pragma once

#include <functional>
#include <string_view>

#include "chat/renderer.h"
#include "chat/reply_format.h"

// Learning about a template by rendering conversations of sentinel values, which no template has in its text.
namespace hearth {

namespace probe {

constexpr const char* kQuestion = "Zq-question";
constexpr const char* kAnswer = "Zq-answer";
constexpr const char* kFollowUp = "Zq-follow-up";
constexpr const char* kReasoning = "Zq-reasoning";

// The keys sort in this order, as some templates sort them.
constexpr const char* kKey = "zq_key";
constexpr const char* kOtherKey = "zq_other";
constexpr const char* kNumberKey = "zq_total";
constexpr const char* kValue = "Zq-value";
constexpr const char* kOtherValue = "Zq-second";
constexpr const char* kNumber = "7391";

// Call 0, 1 or 2, each of a tool of its own, with an id that suits the template.
ToolCall call(size_t index, const Capabilities& capabilities);
std::string tool_name(size_t index);
std::vector<Tool> tools();

// The question, then `answer` as the last turn. It declares the tools if the answer has calls.
Conversation exchange(const Message& answer);

}  // namespace probe

// Fills in `renderer.capabilities`.
void learn_capabilities(Renderer& renderer);

// `source` is the template's text, which may name markers that no render shows.
ReplyFormat learn_reply_format(const Renderer& renderer, std::string_view source);

// Gives the part of a rendered turn that follows its header and reasoning.
using TurnText = std::function<std::string(const Message&)>;

// Accepts a format only if the probes parse back. Sets `format.calls` and `format.end_of_calls`.
void learn_call_format(ReplyFormat& format, const Capabilities& capabilities, bool closes_last_turn,
                       const TurnText& turn_text);

}  // namespace hearth
