#include "cli/template_flags.h"

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "cli/user_text.h"

namespace hearth {

std::vector<Command::Flag> TemplateFlags::flags() {
  return {
      {"--chat-template-file", &file, "A Jinja template to use in place of the model's"},
      {"--chat-template-kwargs", &variables, "More template variables, as a JSON object"},
      {"-rea,--reasoning", &reasoning, "on, off, or auto for the template's default"},
  };
}

Conversation TemplateFlags::conversation() const {
  Conversation started;
  if (reasoning == "on" || reasoning == "off") {
    started.thinking = reasoning == "on";
  } else if (reasoning != "auto") {
    fail("--reasoning must be on, off or auto, not '{}'", reasoning);
  }
  if (variables) {
    const Json object = parse_json(*variables, "--chat-template-kwargs");
    if (!object.is_object()) fail("--chat-template-kwargs must be a JSON object");
    for (const auto& [name, value] : object.items()) started.variables[name] = value.dump();
  }
  return started;
}

std::optional<TemplateSource> TemplateFlags::source() const {
  if (!file) return std::nullopt;
  TemplateSource given{read_text_file(*file)};
  if (is_blank(given.text)) fail("{} is empty", *file);
  return given;
}

}  // namespace hearth
