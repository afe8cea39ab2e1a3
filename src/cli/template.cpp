#include <cstdio>
#include <ctime>
#include <memory>

#include "base/file.h"
#include "base/json.h"
#include "chat/chat_template.h"
#include "cli/commands.h"
#include "formats/model_files.h"
#include "hub/hub.h"
#include "jinja/json_values.h"
#include "jinja/template.h"
#include "tokenizer/tokenizer.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

struct Arguments {
  std::string source;
  std::string variables;
  std::string reply;
  std::optional<std::string> now;
  bool offline = false;
};

struct Loaded {
  TemplateSource source;
  std::optional<Tokenizer> tokenizer = {};  // of a model

  ChatTemplate learn() const { return ChatTemplate(source, tokenizer ? &*tokenizer : nullptr); }
};

bool is_template_file(const fs::path& path) {
  std::error_code unreadable;
  if (path.extension() == ".jinja") return true;
  if (!fs::exists(path, unreadable) || fs::is_directory(path) || path.extension() == ".safetensors")
    return false;
  return !fs::is_regular_file(path) ||
         !(path.extension() == ".gguf" || MappedFile(path).bytes().starts_with("GGUF"));
}

Loaded load(const Arguments& arguments) {
  if (is_template_file(arguments.source)) return {{read_text_file(arguments.source)}};
  const ModelFiles files = open_model(
      resolve_model({.name = arguments.source, .offline = arguments.offline, .weights = false}).path);
  const std::optional<TemplateSource> source = find_template(files);
  if (!source) fail("{} has no chat template", arguments.source);
  return {*source, Tokenizer(files)};
}

std::tm parse_date(const std::string& text) {
  for (const char* pattern :
       {"%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"}) {
    std::tm date{};
    const char* end = strptime(text.c_str(), pattern, &date);
    const int day = date.tm_mday;
    // Normalizing fills in the weekday, and moves a day that the month lacks.
    if (end != nullptr && *end == '\0' && timegm(&date) != -1 && date.tm_mday == day) return date;
  }
  fail("--now takes a date such as 2026-01-15 or 2026-01-15T09:30, not '{}'", text);
}

Json read_variables(const Arguments& arguments) {
  Json variables = read_json_file(arguments.variables);
  if (!variables.is_object()) fail("{} must hold a JSON object of template variables", arguments.variables);
  return variables;
}

std::vector<Tool> tools_of(const Json& variables) {
  std::vector<Tool> tools;
  for (const Json& entry : variables.value("tools", Json())) {
    const Json& function = entry.contains("function") ? entry["function"] : entry;
    if (!function.contains("name") || !function["name"].is_string()) fail("each of the tools needs a name");
    tools.push_back({function["name"], "", function.value("parameters", Json::object()).dump()});
  }
  return tools;
}

MarkedText render(const Arguments& arguments, const Loaded& loaded, Json variables) {
  if (const std::optional<Tokenizer>& tokenizer = loaded.tokenizer) {
    variables.emplace("bos_token", tokenizer->piece(tokenizer->bos().value_or(-1)));
    variables.emplace("eos_token", tokenizer->piece(tokenizer->eos().value_or(-1)));
  }
  const bool tool_use = !loaded.source.tool_use.empty() && !variables.value("tools", Json()).empty();
  jinja::RenderOptions options;
  if (arguments.now) options.now = parse_date(*arguments.now);
  jinja::Heap heap(options);
  return jinja::Template(tool_use ? loaded.source.tool_use : loaded.source.text)
      .render(heap, jinja::from_json(heap, variables));
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("cannot write the output");
}

void print_json(const Json& json) { print(json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'); }

void parse(const Arguments& arguments) {
  const Loaded loaded = load(arguments);
  const Json variables = read_variables(arguments);
  const ReplyContext context =
      loaded.learn().reply_context(render(arguments, loaded, variables), tools_of(variables));
  const Message message = parse_reply(context, read_file(arguments.reply));
  Json calls = Json::array();
  for (const ToolCall& call : message.tool_calls) {
    Json& entry = calls.emplace_back(Json{{"name", call.name}, {"arguments", call.arguments}});
    // JSON's grammar allows lone surrogates and numbers out of range. Such arguments stay text.
    if (Json::accept(call.arguments)) entry["arguments"] = parse_json(call.arguments, "the arguments");
    if (!call.id.empty()) entry["id"] = call.id;
  }
  print_json({{"content", message.content}, {"reasoning_content", message.reasoning}, {"tool_calls", calls}});
}

// The members that are not empty.
Json texts(std::initializer_list<std::pair<const char*, std::string_view>> members) {
  Json json = Json::object();
  for (const auto& [name, text] : members) {
    if (!text.empty()) json[name] = text;
  }
  return json;
}

Json describe(const CallFormat& calls) {
  constexpr const char* kCodecs[] = {"json", "python", "gemma", "tagged"};
  Json json = texts({{"codec", kCodecs[static_cast<size_t>(calls.codec)]},
                     {"open", calls.open},
                     {"open_at_start", calls.open_at_start},
                     {"between", calls.between},
                     {"close", calls.close},
                     {"name_key", calls.name_key},
                     {"arguments_key", calls.arguments_key},
                     {"id_key", calls.id_key},
                     {"raw_quote", calls.raw_quote},
                     {"key_open", calls.key_open},
                     {"value_open", calls.value_open},
                     {"other_value_open", calls.other_value_open},
                     {"value_close", calls.value_close},
                     {"wrap_open", calls.wrap_open},
                     {"wrap_close", calls.wrap_close}});
  for (const auto& [is_id, after] : calls.header)
    json["header"].push_back(texts({{"field", is_id ? "id" : "name"}, {"after", after}}));
  json["parallel"] = calls.parallel;
  return json;
}

Json describe(const ChatTemplate& learned, bool with_tools) {
  const Capabilities& can = learned.capabilities(with_tools);
  const ReplyFormat& format = learned.reply_format(with_tools);
  constexpr const char* kIds[] = {"any", "nine characters", "functions.NAME:INDEX"};
  Json capabilities = texts({{"arguments", can.string_arguments ? "string" : "object"},
                             {"call_ids", kIds[static_cast<size_t>(can.call_ids)]},
                             {"reasoning_in_history",
                              can.reasoning_part ? "content part" : std::string_view(can.reasoning_member)}});
  const std::pair<const char*, bool> flags[] = {{"system_role", can.system_role},
                                                {"late_system", can.late_system},
                                                {"tools", can.tools},
                                                {"tool_calls", can.tool_calls},
                                                {"tool_results", can.tool_results},
                                                {"parallel_calls", can.parallel_calls},
                                                {"typed_content", can.typed_content},
                                                {"reasoning", !format.reasoning_open.empty()},
                                                {"thinking_switch", can.has_thinking_switch()}};
  for (const auto& [name, flag] : flags) capabilities[name] = flag;
  capabilities["efforts"] = can.efforts;

  Json reply = texts({{"reasoning_open", format.reasoning_open},
                      {"reasoning_close", format.reasoning_close},
                      {"content_open", format.content_open},
                      {"content_close", format.content_close},
                      {"end_of_turn", format.end_of_turn},
                      {"end_of_calls", format.end_of_calls}});
  if (format.channels) reply["channels"] = true;
  reply["calls"] = format.calls ? describe(*format.calls) : Json();
  return {{"capabilities", capabilities}, {"variables", can.used}, {"format", reply}};
}

void inspect(const Arguments& arguments) {
  const Loaded loaded = load(arguments);
  const ChatTemplate learned = loaded.learn();
  Json description = describe(learned, false);
  if (!loaded.source.tool_use.empty()) description["tool_use"] = describe(learned, true);
  print_json(description);
}

}  // namespace

Command template_command() {
  const auto arguments = std::make_shared<Arguments>();
  const Command::Flag source{"template", &arguments->source, "A Jinja file, or a model", true};
  const Command::Flag variables{"variables", &arguments->variables, "A JSON file of template variables",
                                true};
  const Command::Flag reply{"reply", &arguments->reply,
                            "A file with the reply, without its end-of-turn marker", true};
  const Command::Flag now{"--now", &arguments->now,
                          "The date for strftime_now, as 2026-01-15 or 2026-01-15T09:30"};
  const Command::Flag offline{"--offline", &arguments->offline, "Use only models that are on this machine"};
  return {"template",
          "Debug a chat template",
          {},
          {},
          {{"render",
            "Print exactly what a template makes of some variables",
            {source, variables, now, offline},
            [arguments] { print(render(*arguments, load(*arguments), read_variables(*arguments)).text); }},
           {"parse",
            "Split a reply into reasoning, content and tool calls",
            {source, variables, reply, now, offline},
            [arguments] { parse(*arguments); }},
           {"inspect",
            "Print a template's capabilities, variables and reply format",
            {source, offline},
            [arguments] { inspect(*arguments); }}}};
}

}  // namespace hearth
