// Where a model keeps its templates.
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "chat/chat_template.h"
#include "formats/model_files.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

// "chat_template" is a string, or a list of {name, template}.
TemplateSource read_config(const fs::path& path) {
  if (!fs::exists(path)) return {};
  const Json config = read_json_file(path);
  const Json given = config.is_object() ? config.value("chat_template", Json()) : Json();
  if (given.is_string()) return {given.get<std::string>()};
  TemplateSource source;
  for (const Json& entry : given) {
    if (!entry.is_object() || !entry.value("template", Json()).is_string()) {
      fail("the chat_template of {} must be a string or a list of named templates", path.string());
    }
    const Json name = entry.value("name", Json());
    if (name == "default") source.text = entry["template"];
    if (name == "tool_use") source.tool_use = entry["template"];
  }
  return source;
}

// In the order in which transformers prefers them.
TemplateSource read_checkpoint(const fs::path& folder) {
  const auto text_of = [](const fs::path& path) {
    return fs::exists(path) ? read_text_file(path) : std::string();
  };
  TemplateSource source{text_of(folder / "chat_template.jinja"),
                        text_of(folder / "additional_chat_templates/tool_use.jinja")};
  for (const char* name : {"tokenizer_config.json", "chat_template.json"}) {
    if (source.text.empty() && source.tool_use.empty()) source = read_config(folder / name);
  }
  return source;
}

}  // namespace

std::optional<TemplateSource> find_template(const ModelFiles& files) {
  const auto key = [&](std::string_view name) { return std::string(files.metadata.text(name, "")); };
  TemplateSource source = files.is_checkpoint ? read_checkpoint(files.path)
                                              : TemplateSource{key("tokenizer.chat_template"),
                                                               key("tokenizer.chat_template.tool_use")};
  if (source.text.empty()) std::swap(source.text, source.tool_use);
  if (source.text.empty()) return {};
  return source;
}

}  // namespace hearth
