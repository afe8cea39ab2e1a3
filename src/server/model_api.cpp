// What the models are, and their tokenizers.

#include "base/json.h"
#include "server/call.h"
#include "server/raw_prompt.h"
#include "server/status_api.h"
#include "tokenizer/unicode.h"

namespace hearth::server {
namespace {

Json listing_json(const Registry::Listing& listing) {
  static const int64_t kFirstListed = unix_time();
  const std::vector<std::string>& names = listing.source->names;
  const char* absent = listing.is_loading ? "loading" : "unloaded";
  Json json = {{"id", names.front()},     {"object", "model"},
               {"created", kFirstListed}, {"owned_by", "hearth"},
               {"aliases", names},        {"status", {{"value", listing.model ? "loaded" : absent}}}};
  if (!listing.model) return json;
  const ModelSize& size = listing.model->size;
  json["generates"] = listing.model->purpose == Purpose::Generate;
  json["max_model_len"] = size.context;
  json["meta"] = {{"n_ctx", size.context},       {"n_ctx_train", size.trained_context},
                  {"n_vocab", size.vocabulary},  {"n_embd", size.width},
                  {"n_params", size.parameters}, {"size", size.bytes}};
  return json;
}

// Empty for a model whose template is missing or faulty.
Json capabilities_json(const Service& service) {
  try {
    const Capabilities& can = service.chat_template().capabilities(true);
    return {{"supports_system_role", can.system_role},
            {"supports_tools", can.tools},
            {"supports_tool_calls", can.tool_calls},
            {"supports_parallel_tool_calls", can.parallel_calls},
            {"supports_string_content", !can.typed_content},
            {"supports_typed_content", can.typed_content},
            {"supports_object_arguments", !can.string_arguments},
            {"supports_preserve_reasoning", !can.reasoning_member.empty() || can.reasoning_part}};
  } catch (const Error&) {
    return Json::object();
  }
}

Json settings_json(const ReplyDefaults& defaults) {
  const SamplingOptions& sampling = defaults.request.sampling;
  return {{"seed", defaults.seed},
          {"n_predict", static_cast<int64_t>(defaults.request.max_tokens)},
          {"temperature", sampling.temperature},
          {"top_k", sampling.top_k},
          {"top_p", sampling.top_p},
          {"min_p", sampling.min_p},
          {"repeat_last_n", sampling.repeat_last_n},
          {"repeat_penalty", sampling.repeat_penalty},
          {"presence_penalty", sampling.presence_penalty},
          {"frequency_penalty", sampling.frequency_penalty}};
}

}  // namespace

HttpResponse list_models(const Registry& registry) {
  Json data = Json::array();
  for (const Registry::Listing& listing : registry.list()) data.push_back(listing_json(listing));
  return json_response({{"object", "list"}, {"data", data}});
}

HttpResponse describe_model(const Registry& registry, const std::string& name) {
  return json_response(listing_json(registry.list()[registry.find(name, Purpose::Any)]));
}

void properties(const Call& call) {
  const ServedModel& model = *call.model;
  const auto spelling = [&](std::optional<Token> token) {
    return model.tokenizer().piece(token.value_or(-1));
  };
  Json json = {{"default_generation_settings",
                {{"n_ctx", model.size.context}, {"params", settings_json(model.defaults)}}},
               {"total_slots", model.parallel},
               {"model_alias", model.name},
               {"model_path", model.path},
               {"chat_template", ""},
               {"chat_template_caps", Json::object()},
               {"modalities", {{"vision", false}, {"audio", false}}},
               {"bos_token", spelling(model.tokenizer().bos())},
               {"eos_token", spelling(model.tokenizer().eos())},
               {"build_info", kBuild},
               {"is_sleeping", false}};
  if (model.purpose == Purpose::Generate) {
    json["chat_template"] = model.service().template_source().value_or(TemplateSource{}).text;
    json["chat_template_caps"] = capabilities_json(model.service());
  }
  call.answer(json);
}

void tokenize(const Call& call) {
  const Field body = call.body();
  const Tokenizer& tokenizer = call.model->tokenizer();
  const std::vector<Token> tokens = read_tokens(body["content"], tokenizer,
                                                {.add_special = body["add_special"].flag(false),
                                                 .parse_special = body["parse_special"].flag(true),
                                                 .most_tokens = limits::kJsonValues});
  const bool with_pieces = body["with_pieces"].flag(false);
  if (const size_t most = limits::kJsonValues / (with_pieces ? 3 : 1); tokens.size() > most) {
    body["content"].reject(fmt::format("exceeds the limit of {} tokens", most));
  }
  if (!with_pieces) return call.answer({{"tokens", tokens}});
  Json list = Json::array();
  for (const Token token : tokens) {
    const std::string_view piece = tokenizer.piece(token);
    const bool is_text = tokenizer::valid_prefix(piece) == piece.size();
    list.push_back(
        {{"id", token},
         {"piece", is_text ? Json(piece) : Json(std::vector<uint8_t>(piece.begin(), piece.end()))}});
  }
  call.answer({{"tokens", std::move(list)}});
}

void detokenize(const Call& call) {
  const Tokenizer& tokenizer = call.model->tokenizer();
  std::vector<Token> tokens;
  for (const Field& id : call.body()["tokens"].required().items())
    tokens.push_back(id.token(tokenizer.size()));
  call.answer({{"content", tokenizer.decode(tokens)}});
}

}  // namespace hearth::server
