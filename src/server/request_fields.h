#pragma once

#include <string>
#include <vector>

#include "server/call.h"
#include "service/request.h"

// Readers for what the APIs have in common.
namespace hearth::server {

// The server's defaults with the call's sampling, length, stop and cache fields. It has no prompt yet.
Request read_request(const Call& call);

// How many of the likeliest tokens a field asks for beside each token.
size_t read_top_count(const Field& count);

// The server's defaults with the call's template variables and reasoning effort. It has no messages yet.
Conversation start_conversation(const Call& call);

// A level of reasoning effort, or "none". Does nothing if the field is unset.
void read_effort(const Field& effort, Conversation& conversation);

// Nothing, a string, or parts of text, which are joined by line breaks.
std::string read_text(const Field& content);
const std::string& read_text_part(const Field& part);
void add_line(std::string& text, std::string_view line);

// "system", "developer", "user", "assistant" or "tool".
Role read_role(const Field& role);

// A list of messages or input items, of which there must be one.
std::vector<Field> read_messages(const Field& messages);

// Leaves a last message of the assistant open, so that the model goes on with it.
void continue_prefill(Conversation& conversation);

Tool read_tool(const Field& definition, std::string_view schema_name);

// A call's arguments in a history: JSON text, which may be broken, or an object.
std::string read_arguments(const Field& arguments);

// `tool_choice` in the form of any API. Call it when the conversation has its tools.
void read_tool_choice(const Field& choice, Conversation& conversation);

// `response_format`, or its like in another API. Does nothing if the field is unset.
void read_output_format(const Field& format, Request& request);

// The answer of the endpoints that count a conversation's tokens.
void answer_token_count(const Call& call, const Conversation& conversation);

}  // namespace hearth::server
