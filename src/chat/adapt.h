#pragma once

#include <string>
#include <string_view>

#include "chat/capabilities.h"
#include "chat/conversation.h"

// Reshaping a conversation for a template. No step moves text to an earlier turn, so that a conversation that
// grows keeps the start of its prompt.
namespace hearth {

// Replaces what the template lacks: a system role, late system messages, a list of tools, calls, results.
void adapt(Conversation& conversation, const Capabilities& can);

// For a template that refuses any order but user, assistant, user: joins neighbours and fills gaps.
void alternate_roles(Conversation& conversation);

// For a template that fails on a schema: each parameter gets one type, with its schema in its description.
void simplify_tools(Conversation& conversation);

// For a template that refuses text which spells its markers: puts a space into each of their tags.
void break_up_markers(Conversation& conversation, const std::vector<std::string>& markers);

// `index` counts the calls of the conversation.
std::string spell_call_id(std::string_view id, std::string_view name, size_t index,
                          Capabilities::CallIds style);

}  // namespace hearth
