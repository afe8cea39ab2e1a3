#include "server/request_fields.h"

#include <algorithm>
#include <charconv>
#include <random>

#include "base/limits.h"

namespace hearth::server {
namespace {

// A request's own constraint takes the place of the server's default, but it may have only one.
void constrain(const Field& field, Constraint::Kind kind, std::string text, Request& request) {
  if (std::exchange(request.constraint.is_requested, true) && request.constraint.text != text) {
    field.reject("comes with another constraint; give one of grammar, json_schema and an output format");
  }
  request.constraint = {kind, std::move(text), true};
}

void constrain_to_schema(const Field& schema, Request& request) {
  constrain(schema, Constraint::Kind::JsonSchema, schema.required().json(), request);
}

// {"15043": 1.5}, or llama.cpp's [[15043, 1.5], ["text", false]].
void read_logit_bias(const Field& field, const Service& service, std::vector<LogitBias>& biases) {
  const auto add = [&](const std::vector<Token>& tokens, const Field& value) {
    const bool is_ban = value.is_flag() && !value.flag(true);
    const double bias = is_ban ? -std::numeric_limits<double>::infinity() : value.number();
    for (const Token token : tokens) biases.push_back({token, bias});
  };
  const auto encode = [&](const std::string& text) {
    return service.tokenizer().encode(text, {.add_special = false});
  };
  if (field.is_object()) {
    for (const auto& [key, value] : field.members()) {
      Token id = -1;
      const bool is_id =
          std::from_chars(key.data(), key.data() + key.size(), id).ptr == key.data() + key.size();
      add(is_id ? std::vector{id} : encode(key), value);
    }
    return;
  }
  for (const Field& entry : field.items()) {
    const std::vector<Field> pair = entry.items();
    if (pair.size() != 2) entry.reject("must be a token and its bias");
    add(pair[0].is_text() ? encode(pair[0].text()) : std::vector{pair[0].token(service.vocabulary())},
        pair[1]);
  }
}

void read_sampling(const Field& body, const ServedModel& model, SamplingOptions& sampling) {
  sampling.temperature = body["temperature"].number(sampling.temperature);
  sampling.top_p = body["top_p"].number(sampling.top_p);
  sampling.min_p = body["min_p"].number(sampling.min_p);
  sampling.presence_penalty = body["presence_penalty"].number(sampling.presence_penalty);
  sampling.frequency_penalty = body["frequency_penalty"].number(sampling.frequency_penalty);
  sampling.repeat_penalty =
      body.first_of({"repeat_penalty", "repetition_penalty"}).number(sampling.repeat_penalty);
  if (const Field top_k = body["top_k"]) sampling.top_k = top_k.integer();
  if (const Field last_n = body["repeat_last_n"]) sampling.repeat_last_n = last_n.integer();
  read_logit_bias(body["logit_bias"], model.service(), sampling.logit_bias);

  const int64_t seed = body["seed"] ? body["seed"].integer() : model.defaults.seed;
  sampling.seed = seed == -1 ? std::random_device()() : seed;
}

void read_stop_strings(const Field& stop, std::vector<std::string>& strings) {
  for (const Field& item : stop.is_text() ? std::vector{stop} : stop.items(limits::kStopStrings)) {
    if (item.text().size() > limits::kStopStringBytes) {
      item.reject(fmt::format("has {} bytes; the limit is {}", item.text().size(), limits::kStopStringBytes));
    }
    if (!item.text().empty()) strings.push_back(item.text());
  }
}

}  // namespace

Request read_request(const Call& call) {
  const Field body = call.body();
  Request request = call.model->defaults.request;
  request.cache_scope = call.cache_scope;
  read_sampling(body, *call.model, request.sampling);
  read_stop_strings(body.first_of({"stop", "stop_sequences"}), request.stop_strings);
  request.ignore_eos = body["ignore_eos"].flag(request.ignore_eos);
  request.use_cache = body["cache_prompt"].flag(true);

  // -1 is no limit, and so is llama.cpp's -2, "until the context is full".
  if (const Field most =
          body.first_of({"max_completion_tokens", "max_tokens", "max_output_tokens", "n_predict"})) {
    const int64_t count = most.integer(-2);
    request.max_tokens = count < 0 ? std::numeric_limits<size_t>::max() : count;
  }
  if (const Field budget = body.first_of({"reasoning_budget_tokens", "thinking_budget_tokens"})) {
    const int64_t count = budget.integer(-1);
    request.reasoning_budget = count < 0 ? std::nullopt : std::optional<size_t>(count);
  }
  if (const Field n = body.first_of({"n", "n_cmpl"}); n && call.dialect == Dialect::OpenAi) {
    request.choices = n.integer(1, limits::kChoices);
  }

  if (const Field grammar = body["grammar"]; !grammar.text("").empty()) {
    if (body["grammar_lazy"].flag(false)) body["grammar_lazy"].reject("is not supported; send tools instead");
    constrain(grammar, Constraint::Kind::Gbnf, grammar.text(), request);
  }
  if (body["json_schema"]) constrain_to_schema(body["json_schema"], request);
  read_output_format(body["response_format"], request);
  return request;
}

void read_output_format(const Field& format, Request& request) {
  const Field schema = (format["json_schema"] ? format["json_schema"] : format)["schema"];
  if (!format["type"] && !schema) return;
  const std::string& type = format["type"].one_of({"text", "json_object", "json_schema"});
  if (type == "json_object" && !schema) {
    constrain(format, Constraint::Kind::JsonSchema, R"({"type":"object"})", request);
  } else if (type != "text") {
    constrain_to_schema(schema, request);
  }
}

size_t read_top_count(const Field& count) { return count.integer(0, limits::kTopLogprobs); }

Conversation start_conversation(const Call& call) {
  Conversation conversation = call.model->defaults.conversation;
  read_effort(call.body()["reasoning_effort"], conversation);
  for (const auto& [name, value] : call.body()["chat_template_kwargs"].members()) {
    if (!value) continue;
    if (name == "enable_thinking") conversation.thinking = value.flag(true);
    conversation.variables[name] = value.json();
  }
  return conversation;
}

void read_effort(const Field& effort, Conversation& conversation) {
  if (!effort) return;
  const std::string& level = effort.one_of({"none", "minimal", "low", "medium", "high", "xhigh", "max"});
  conversation.effort = level == "none" ? "" : level;
  if (level == "none") conversation.thinking = false;
}

const std::string& read_text_part(const Field& part) {
  if (part.is_text()) return part.text();
  const std::string type = part.required()["type"].text("text");
  if (type == "refusal") return part["refusal"].text();
  if (type.ends_with("text")) return part["text"].text();
  const bool is_image = type.find("image") != std::string::npos;
  part.reject(is_image ? "is an image, but this model takes only text"
                       : fmt::format("has the type '{:.100}', but this model takes only text", type));
}

void add_line(std::string& text, std::string_view line) {
  if (!text.empty() && !line.empty()) text += '\n';
  text += line;
}

std::string read_text(const Field& content) {
  if (!content.is_list()) return content.text("");
  std::string text;
  for (const Field& part : content.items()) add_line(text, read_text_part(part));
  return text;
}

Role read_role(const Field& role) {
  const std::string& name = role.one_of({"system", "developer", "user", "assistant", "tool"});
  if (name == "user") return Role::User;
  if (name == "assistant") return Role::Assistant;
  return name == "tool" ? Role::Tool : Role::System;
}

std::vector<Field> read_messages(const Field& messages) {
  std::vector<Field> list = messages.required().items(limits::kMessages);
  if (list.empty()) messages.reject("must not be empty");
  return list;
}

void continue_prefill(Conversation& conversation) {
  if (conversation.messages.empty()) return;
  const Message& last = conversation.messages.back();
  if (last.role == Role::Assistant && last.tool_calls.empty())
    conversation.next = Conversation::Next::Continue;
}

Tool read_tool(const Field& definition, std::string_view schema_name) {
  Tool tool{definition.required()["name"].text(), definition["description"].text("")};
  if (tool.name.empty()) definition["name"].reject("must not be empty");
  if (const Field schema = definition[schema_name]) {
    if (!schema.is_object()) schema.reject("must be an object: a JSON schema");
    tool.parameters = schema.json();
  }
  return tool;
}

std::string read_arguments(const Field& arguments) {
  return arguments.is_object() ? arguments.json() : arguments.text("{}");
}

void read_tool_choice(const Field& choice, Conversation& conversation) {
  if (!choice) return;
  const Field type = choice.is_text() ? choice : choice["type"];
  const std::string& mode = type.one_of({"auto", "none", "required", "any", "function", "custom", "tool"});
  if (mode == "none") conversation.tools.clear();
  if (mode == "none" || mode == "auto") return;
  if (mode != "required" && mode != "any") {
    const Field name = (choice["function"] ? choice["function"] : choice)["name"];
    if (std::ranges::find(conversation.tools, name.text(), &Tool::name) == conversation.tools.end()) {
      name.reject(fmt::format("is '{:.100}', which is not among the tools", name.text()));
    }
    conversation.named_tool = name.text();
  }
  conversation.must_call = true;
}

void answer_token_count(const Call& call, const Conversation& conversation) {
  const size_t count = call.model->service().chat_template().prompt(conversation).tokens.size();
  call.responder->send({200, kJsonType, fmt::format(R"({{"input_tokens":{}}})", count)});
}

}  // namespace hearth::server
