// OpenAI's responses.

#include <algorithm>

#include "base/json.h"
#include "server/reply_job.h"
#include "server/request_fields.h"
#include "server/responses_input.h"
#include "server/text.h"

namespace hearth::server {
namespace {

using Kind = ReplyDelta::Kind;

// The API's own limit. A stream repeats all its scores at the end, so they must stay few.
constexpr int64_t kMostTopLogprobs = 20;

// The names that one type of output item goes by.
struct ItemType {
  const char* name;
  const char* id_prefix;
  std::string_view events;  // followed by ".delta" and ".done"
  const char* text_key;
  const char* part;  // the type of its one content part; calls have none
};
constexpr ItemType kReasoning = {"reasoning", "rs_", "response.reasoning_text", "text", "reasoning_text"};
constexpr ItemType kMessage = {"message", "msg_", "response.output_text", "text", "output_text"};
constexpr ItemType kFunction = {"function_call", "fc_", "response.function_call_arguments", "arguments", {}};
constexpr ItemType kCustom = {"custom_tool_call", "ctc_", "response.custom_tool_call_input", "input", {}};

// What the model gave a custom tool; all its arguments if they have another form.
std::string custom_input(const std::string& arguments) {
  try {
    return Field(parse_json(arguments, "the arguments"))["input"].text();
  } catch (const Error&) {
    return arguments;
  }
}

// A whole reply is built by the same steps as a stream.
class ResponsesWriter final : public ReplyWriter {
 public:
  ResponsesWriter(const Call& call, const Request& request, std::map<std::string, ToolOrigin> origins)
      : tokenizer_(call.model->tokenizer()),
        origins_(std::move(origins)),
        is_stream_(call.body()["stream"].flag(false)),
        wants_scores_(request.logprobs.has_value()) {
    const Field body = call.body();
    response_ = {{"id", random_id("resp_")},
                 {"object", "response"},
                 {"created_at", unix_time()},
                 {"model", call.model->name},
                 {"status", "in_progress"},
                 {"error", nullptr},
                 {"incomplete_details", nullptr},
                 {"output", Json::array()},
                 {"usage", nullptr},
                 {"parallel_tool_calls", body["parallel_tool_calls"].flag(true)},
                 {"tool_choice", body["tool_choice"] ? body["tool_choice"].value() : Json("auto")},
                 {"tools", body["tools"] ? body["tools"].value() : Json::array()}};
  }

  HttpResponse whole(Choices choices) override {
    for (const Output& output : choices.front().outputs) add(0, choices.front(), output);
    finish(0, choices.front());
    return json_response(response_);
  }

  void open(Choices /*choices*/) override {
    send_state("response.created");
    keep_alive();
  }

  void add(size_t /*index*/, const Choice& /*choice*/, const Output& output) override {
    if (wants_scores_) held_.insert(held_.end(), output.tokens.begin(), output.tokens.end());
    for (const ReplyDelta& delta : output.deltas) {
      if (delta.kind == Kind::Call) {
        open_call(delta);
        continue;
      }
      const ItemType* type = delta.kind == Kind::Reasoning ? &kReasoning : &kMessage;
      if (delta.kind != Kind::Arguments && type_ != type) open_item(*type, Json::object());
      text_ += delta.text;
      if (type_ != &kCustom) send_delta(delta.text);
    }
    if (!output.deltas.empty()) held_.clear();
  }

  void finish(size_t /*index*/, const Choice& choice) override {
    const char* status = choice.was_cut() ? "incomplete" : "completed";
    close_item(status);
    const Finished& end = choice.end;
    response_["status"] = status;
    if (choice.was_cut()) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response_["usage"] = {
        {"input_tokens", end.prompt_tokens},
        {"input_tokens_details", {{"cached_tokens", end.timings.cached_tokens}, {"cache_write_tokens", 0}}},
        {"output_tokens", end.timings.reply_tokens},
        {"output_tokens_details", {{"reasoning_tokens", end.reasoning_tokens}}},
        {"total_tokens", end.prompt_tokens + end.timings.reply_tokens}};
    response_["timings"] = timings_json(end.timings);
    send_state(fmt::format("response.{}", status));
  }

  void fail(const Problem& problem) override {
    response_["status"] = "failed";
    response_["error"] = error_json(problem, Dialect::Responses)["error"];
    send_state("response.failed");
  }

  // A comment would not reset Codex's idle timer.
  void keep_alive() override { send_state("response.in_progress"); }

 private:
  void emit(std::string_view name, Json data) {
    data["sequence_number"] = sequence_++;
    if (is_stream_) send(name, data);
  }

  void send_state(std::string_view name) {
    if (is_stream_) emit(name, {{"response", response_}});
  }

  void send_item(std::string_view name) {
    emit(name, {{"output_index", response_["output"].size()}, {"item", item_}});
  }

  // An event about the inside of the open item.
  void send_within(std::string_view name, Json data) {
    data["item_id"] = item_["id"];
    data["output_index"] = response_["output"].size();
    if (type_->part != nullptr) data["content_index"] = 0;
    emit(name, std::move(data));
  }

  void send_delta(const std::string& text) {
    Json data = {{"delta", text}};
    if (type_ == &kMessage) {
      data["logprobs"] = scores_json(std::exchange(held_, {}), tokenizer_);
      for (const Json& score : data["logprobs"]) scores_.push_back(score);
    }
    send_within(fmt::format("{}.delta", type_->events), std::move(data));
  }

  Json part() const {
    Json json = {{"type", type_->part}, {"text", text_}};
    if (type_ == &kMessage) json.update({{"annotations", Json::array()}, {"logprobs", scores_}});
    return json;
  }

  void open_call(const ReplyDelta& call) {
    const auto found = origins_.find(call.text);
    const ToolOrigin origin = found == origins_.end() ? ToolOrigin{call.text} : found->second;
    const ItemType& type = origin.is_custom ? kCustom : kFunction;
    Json members = {{"call_id", call.call_id}, {"name", origin.name}, {type.text_key, ""}};
    if (!origin.space.empty()) members["namespace"] = origin.space;
    open_item(type, members);
  }

  void open_item(const ItemType& type, const Json& members) {
    close_item("completed");
    type_ = &type;
    item_ = {{"id", random_id(type.id_prefix)}, {"type", type.name}, {"status", "in_progress"}};
    item_.update(members);
    if (type_ == &kMessage) item_["role"] = "assistant";
    if (type_ == &kReasoning) item_["summary"] = Json::array();
    if (type.part != nullptr) item_["content"] = Json::array();
    send_item("response.output_item.added");
    if (type.part != nullptr) send_within("response.content_part.added", {{"part", part()}});
  }

  void close_item(const char* status) {
    if (type_ == nullptr) return;
    if (type_ == &kCustom) {
      text_ = custom_input(text_);
      send_delta(text_);
    }
    Json done = {{type_->text_key, text_}};
    if (type_ == &kMessage) done["logprobs"] = scores_;
    if (type_ == &kFunction) done["name"] = item_["name"];
    send_within(fmt::format("{}.done", type_->events), std::move(done));
    if (type_->part != nullptr) {
      send_within("response.content_part.done", {{"part", part()}});
      item_["content"].push_back(part());
    } else {
      item_[type_->text_key] = text_;
    }
    item_["status"] = status;
    send_item("response.output_item.done");
    response_["output"].push_back(std::exchange(item_, {}));
    type_ = nullptr;
    text_.clear();
    scores_.clear();
  }

  Tokenizer tokenizer_;
  std::map<std::string, ToolOrigin> origins_;
  bool is_stream_;
  bool wants_scores_;
  Json response_;  // with the items that are closed
  size_t sequence_ = 0;
  std::vector<ScoredToken> held_;  // whose text has not come yet

  // The open item.
  const ItemType* type_ = nullptr;
  Json item_;
  std::string text_;
  Json scores_ = Json::array();
};

bool asks_for_scores(const Field& body) {
  return std::ranges::any_of(body["include"].items(),
                             [](const Field& name) { return name.text() == "message.output_text.logprobs"; });
}

}  // namespace

void responses(const Call& call) {
  const Field body = call.body();
  Request request = read_request(call);
  ResponsesInput input = read_responses_input(call);
  request.prompt = std::move(input.conversation);
  read_output_format(body["text"]["format"], request);
  const size_t top_count = body["top_logprobs"] ? body["top_logprobs"].integer(0, kMostTopLogprobs) : 0;
  if (top_count > 0 || asks_for_scores(body)) request.logprobs = top_count;

  const auto writer = std::make_shared<ResponsesWriter>(call, request, std::move(input.origins));
  try {
    start_reply(call, std::move(request), writer);
  } catch (const PromptTooLong&) {
    // Codex compacts its history only if it learns of this within the stream.
    if (!body["stream"].flag(false)) throw;
    writer->open({});
    writer->fail(current_problem());
    call.responder->open_stream({});
    call.responder->write(writer->take_events());
    call.responder->close_stream();
  }
}

void count_response_tokens(const Call& call) {
  answer_token_count(call, read_responses_input(call).conversation);
}

}  // namespace hearth::server
