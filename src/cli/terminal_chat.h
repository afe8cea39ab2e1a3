#pragma once

#include "service/service.h"

namespace hearth {

// Chats on the terminal until the user leaves. `start` holds the system prompt and the template's settings.
void chat_on_terminal(Service& service, const Conversation& start, const Request& options);

}  // namespace hearth
