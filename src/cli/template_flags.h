#pragma once

#include <optional>
#include <string>
#include <vector>

#include "chat/chat_template.h"
#include "cli/command.h"

namespace hearth {

// The flags that say how conversations are rendered. They point into this object.
struct TemplateFlags {
  std::optional<std::string> file;
  std::optional<std::string> variables;
  std::string reasoning = "auto";

  std::vector<Command::Flag> flags();

  // With these settings and no messages.
  Conversation conversation() const;
  // The template to use in place of the model's, if any.
  std::optional<TemplateSource> source() const;
};

}  // namespace hearth
