#include "chat/reply_parser.h"

#include <random>

#include "base/file.h"
#include "base/json.h"
#include "base/limits.h"
#include "chat/chat_template.h"
#include "support/corpus.h"
#include "support/files.h"

namespace hearth {

void PrintTo(const Message& message, std::ostream* out) {
  *out << "reasoning '" << message.reasoning << "', content '" << message.content << "'";
  for (const ToolCall& call : message.tool_calls)
    *out << ", " << call.id << ":" << call.name << call.arguments;
}

namespace {

using Kind = ReplyDelta::Kind;
using Stops = std::vector<std::string>;

const std::vector<Tool> kTools = {{"read", "", R"({"properties": {"path": {"type": "string"}}})"},
                                  {"job", "", R"({
  "$defs": {"count": {"type": "integer"}},
  "properties": {"script": {"type": "string"}, "build": {"enum": ["1042"]}, "tries": {"$ref": "#/$defs/count"},
                 "dry": {"type": "boolean"}, "parent": {"anyOf": [{"type": "string"}, {"type": "null"}]},
                 "tags": {"type": "array"}, "options": {"type": "object"}}})"}};

ChatTemplate learn(const std::string& name) {
  return ChatTemplate({read_file(testing::fixture("chat/" + name + ".jinja"))});
}

ReplyContext context_of(const std::string& name, const std::vector<Tool>& tools = kTools) {
  return learn(name).prompt({{{Role::User, "hello"}}, tools}).reply;
}

// Parses `text` whole, byte by byte and at random splits, which must all agree.
Message parse(const ReplyContext& context, std::string_view text, const Stops& stops = {}) {
  std::mt19937 random(1);
  std::optional<Message> first;
  for (const size_t longest : {size_t{0}, size_t{1}, size_t{3}, size_t{9}, size_t{40}}) {
    ReplyParser parser(context, stops);
    Message message{Role::Assistant};
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view piece = longest == 0 ? rest : rest.substr(0, 1 + random() % longest);
      append(message, parser.push(piece));
      rest.remove_prefix(piece.size());
    }
    append(message, parser.finish());
    if (!first) first = message;
    EXPECT_EQ(message, *first) << "in pieces of up to " << longest;
  }
  return first.value();
}

Message reply(std::string content, std::string reasoning = "", std::vector<ToolCall> calls = {}) {
  return {Role::Assistant, std::move(content), std::move(reasoning), std::move(calls)};
}

// Ignores the order of keys.
nlohmann::json unordered(const std::string& json) { return nlohmann::json::parse(json); }

TEST(ReplyParser, ReadsBackWhatEachTemplateWrites) {
  const std::string arguments =
      R"({"tags": ["größe", 1e-05], "script": "  if [ \"$N\" < 3 ]; then\n\techo 'a\\b', </with> </arg>\nfi\n",
    "build": "1042", "tries": 7, "dry": false, "parent": null, "options": {"scale": 2.0, "deep": {"on": true}, "none": []}})";
  for (const char* name : {"json", "tagged", "typed_tags", "python", "quoted", "header", "bare"}) {
    SCOPED_TRACE(name);
    const ChatTemplate chat = learn(name);
    const ReplyFormat& format = chat.reply_format(true);
    ASSERT_TRUE(format.calls);
    std::vector<ToolCall> calls = {{"aaaaaaaaa", "job", arguments},
                                   {"bbbbbbbbb", "read", "{}"},
                                   {"ccccccccc", "read", R"({"path": ""})"}};
    if (!format.calls->parallel) calls.resize(1);
    EXPECT_EQ(calls.size(), std::string(name) == "bare" ? 1 : 3);

    Conversation conversation{
        {{Role::User, "hello"}, reply("", "", calls)}, kTools, Conversation::Next::Nothing};
    std::string text = chat.prompt(conversation).text.text;
    text.resize(text.rfind(format.end_of_calls.empty() ? format.end_of_turn : format.end_of_calls));
    text.erase(0, format.calls->open.empty() ? text.rfind("|>") + 2
                                             : text.find(format.calls->open, text.find("hello")));
    const Message parsed = parse({std::make_shared<ReplyFormat>(format), kTools}, text);
    EXPECT_EQ(parsed.content, "");
    ASSERT_EQ(parsed.tool_calls.size(), calls.size());
    for (size_t index = 0; index < calls.size(); ++index) {
      EXPECT_EQ(parsed.tool_calls[index].name, calls[index].name);
      EXPECT_EQ(parsed.tool_calls[index].id, std::string(name) == "header" ? calls[index].id : "");
      EXPECT_EQ(unordered(parsed.tool_calls[index].arguments), unordered(calls[index].arguments));
    }
  }
}

// A template that writes `answer` for an assistant's message, and `prompt` to ask for one.
ChatTemplate learn_turn(const std::string& answer, const std::string& prompt) {
  return ChatTemplate({"{% for m in messages %}{% if m.role == 'user' %}<u>{{ m.content }}</u>{% else %}" +
                       answer + "{% endif %}{% endfor %}{% if add_generation_prompt %}" + prompt +
                       "{% endif %}"});
}

TEST(ReplyFormat, FindsTheEndOfATurn) {
  const auto end = [](const std::string& answer) {
    return learn_turn(answer, "<a>").reply_format(false).end_of_turn;
  };
  EXPECT_EQ(end("<a>{{ m.content }}{{ '</a>' if not loop.last }}"), "</a>");
  EXPECT_EQ(end("<a>{{ m.content }}[e~ "), "[e~");
  EXPECT_EQ(end("<a><text>{{ m.content }}</text></a>"), "</a>");
  EXPECT_EQ(end("<a>{{ m.content }}</a>{{ eos_token if loop.last }}"), "</a>");
}

TEST(ReplyFormat, FindsReasoningThatIsAMessageOrFollowsProse) {
  const auto context = [](const ChatTemplate& chat) { return chat.prompt({{{Role::User, "hello"}}}).reply; };
  const ChatTemplate message = learn_turn(
      "{% if m.thought %}<a><why>{{ m.thought }}</a>{% endif %}<a><say>{{ m.content }}</a>", "<a>");
  EXPECT_EQ(parse(context(message), "<why>hm</a><a><say>Yes"), reply("Yes", "hm"));
  EXPECT_EQ(parse(context(message), "<say>Yes"), reply("Yes"));
  const ChatTemplate prose =
      learn_turn("<a>{{ m.thought + '[FINAL]' if m.thought }}{{ m.content }}</a>", "<a>My steps:");
  EXPECT_EQ(parse(context(prose), " hm [FINAL] Yes"), reply("Yes", "hm"));
}

TEST(ReplyParser, SeparatesReasoning) {
  const ReplyContext json = context_of("json");
  EXPECT_EQ(parse(json, " \n<think>\na\n\nb\n</think>\n\n    indented\n"), reply("    indented\n", "a\n\nb"));
  EXPECT_EQ(parse(json, "<think>cut off </thi"), reply("", "cut off </thi"));
  EXPECT_EQ(parse(json, "  use <think> and </think> "), reply("  use <think> and </think> "));
  EXPECT_EQ(parse(context_of("tagged"), "opened by the prompt</thought> Yes"),
            reply("Yes", "opened by the prompt"));
  EXPECT_EQ(parse(context_of("quoted"), "<|lane>plan\nhm<lane|>Yes"), reply("Yes", "hm"));
  EXPECT_EQ(parse({}, "<think>raw</think>"), reply("<think>raw</think>"));
}

TEST(ReplyParser, TakesProseAndThenTwoCalls) {
  EXPECT_EQ(parse(context_of("json"),
                  "<think>hm</think>Checking.\n<tool_call>\n{\"name\": \"read\", \"arguments\": {\"path\": "
                  "\"a\"}}\n</tool_call>\n"
                  "<tool_call>{\"arguments\":{\"path\":\"b\"},\"name\":\"read\"}</tool_call>\n"),
            reply("Checking.", "hm", {{"", "read", R"({"path": "a"})"}, {"", "read", R"({"path":"b"})"}}));
}

TEST(ReplyParser, ForgivesTheUsualSlips) {
  const auto arguments = [](const std::string& text) {
    return parse(context_of("json"), "<tool_call>" + text).tool_calls.at(0).arguments;
  };
  EXPECT_EQ(
      arguments("{'name': 'read', 'parameters': {'a': 'it\\'s\n\\d\\x41', 'b': (True, None,),}}</tool_"),
      R"({"a": "it's\n\\d\u0041", "b": [true, null]})");
  EXPECT_EQ(arguments(R"({"name": "read", "arguments": "{\"a\": 1}"})"), R"({"a": 1})");
  EXPECT_EQ(arguments(R"({"name": "undeclared"})"), "{}");
  EXPECT_EQ(parse(context_of("bare"), R"(<|python|>{"type": "function", "name": "read", "parameters": {}})"),
            reply("", "", {{"", "read", "{}"}}));
}

TEST(ReplyParser, TypesTaggedValuesByTheSchema) {
  const Message parsed = parse(
      context_of("tagged"),
      "</thought><use tool=job><with parent>7</with><with tries>many</with><with script>\n\n true\n\n</with>"
      "<with extra>[1]</with><with dry> True </with></use>");
  EXPECT_EQ(parsed.tool_calls.at(0).arguments,
            R"({"parent": "7", "tries": "many", "script": "\n true\n", "extra": [1], "dry": true})");
}

TEST(ReplyParser, GivesBackWhatDoesNotParse) {
  const std::pair<const char*, std::string> cases[] = {
      {"json", "Write <tool_call> and then JSON. <tool_"},
      {"json", "Here:\n<tool_call>\n{\"name\": \"read\", \"arguments\": {\"path\": \"a.t"},
      {"json", "<tool_call>{\"name\": \"read\", \"arguments\": {\"path\": oops}}</tool_call> é"},
      {"json", "<tool_call>{\"name\": \"read\", \"arguments\": " + std::string(limits::kJsonDepth, '[')},
      {"bare", R"({"name": "Ada", "parameters": {}})"},
      {"bare", R"({"name": "read", "author": "Ada"})"},
      {"typed_tags", R"(<jobs><job n="1" name="read"><arg name="path" text>a</arg>)"},
      {"python", "<|run|>[read(path=a)]<|ran|>"},
      {"channels", "no header at all"}};
  for (const auto& [name, text] : cases) EXPECT_EQ(parse(context_of(name), text), reply(text));
  const std::string call = R"(<tool_call>{"name": "read", "arguments": {}}</tool_call>)";
  EXPECT_EQ(parse(context_of("json", {}), call), reply(call));
  EXPECT_EQ(parse(context_of("json"), "Before. " + call + "After."),
            reply("Before. After.", "", {{"", "read", "{}"}}));
}

TEST(ReplyParser, ReadsChannels) {
  const ReplyContext context = context_of("channels");
  const std::string thought = "<|channel|>analysis<|message|>hm<|end|><|start|>assistant";
  const std::vector<ToolCall> calls = {{"", "read", R"({"path":"a"})"}};
  EXPECT_EQ(parse(context, thought + "<|channel|>final<|message|>Yes"), reply("Yes", "hm"));
  EXPECT_EQ(
      parse(context, thought + R"( to=functions.read<|channel|>commentary json<|message|>{"path":"a"})"),
      reply("", "hm", calls));
  EXPECT_EQ(parse(context,
                  "<|channel|>commentary<|message|>Wait.<|end|><|start|>assistant"
                  R"(<|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path":"a"})"),
            reply("Wait.", "", calls));
}

TEST(ReplyParser, StreamsArgumentsBeforeTheCallEnds) {
  ReplyParser parser(context_of("tagged"));
  const std::vector<ReplyDelta> deltas = parser.push("</thought><use tool=job>\n<with script>\necho");
  ASSERT_EQ(deltas.size(), 2);
  EXPECT_TRUE(deltas[0].kind == Kind::Call && deltas[0].text == "job");
  EXPECT_EQ(deltas[1].text, R"({"script": "echo)");
  EXPECT_EQ(parser.finish().at(0).kind, Kind::Withdraw);
}

TEST(ReplyParser, TellsAMarkersTokenFromItsSpelling) {
  ReplyContext context = context_of("tagged");
  context.markers = {{7, "</thought>"}};
  ReplyParser parser(context);
  Message message{Role::Assistant};
  for (const char* piece : {"cut at ", "</", "thought", ">", " here"}) append(message, parser.push(piece, 1));
  append(message, parser.push("</thought>", 7));
  append(message, parser.push("Done", 1));
  EXPECT_EQ(message, reply("Done", "cut at </thought> here"));
}

TEST(ReplyParser, RepairsUtf8) {
  EXPECT_EQ(parse(context_of("json"),
                  "cost \xA3"
                  "5 \xE2\x82\xAC \xE2\x82"),
            reply("cost \uFFFD5 € \uFFFD"));
}

TEST(ReplyParser, StopsOnlyInTheContent) {
  const ReplyContext context = context_of("json");
  EXPECT_EQ(parse(context, "<think>finish with END</think>42 END x", {"END"}),
            reply("42 ", "finish with END"));
  EXPECT_EQ(parse({}, "aaab", {"aab", "b", ""}), reply("a"));
  EXPECT_EQ(parse(context, R"(EN<tool_call>{"name": "read", "arguments": {"END": 1}})", {"END"}),
            reply("EN", "", {{"", "read", R"({"END": 1})"}}));

  ReplyParser parser({}, {"x", "END"});
  parser.push("42 EN");
  EXPECT_EQ(parser.stopped_by(), nullptr);
  parser.push("D");
  EXPECT_THAT(parser.stopped_by(), ::testing::Pointee(std::string("END")));
  EXPECT_NO_THROW(ReplyParser({}, Stops(limits::kStopStrings, std::string(limits::kStopStringBytes, 'a'))));
  EXPECT_THROW(ReplyParser({}, Stops(limits::kStopStrings + 1, "a")), Error);
  EXPECT_THROW(ReplyParser({}, {std::string(limits::kStopStringBytes + 1, 'a')}), Error);
}

bool matches(const Message& parsed, const Json& expected) {
  Json calls = Json::array();
  for (const ToolCall& call : parsed.tool_calls) {
    calls.push_back({{"name", call.name}, {"arguments", Json::parse(call.arguments)}});
    if (!call.id.empty()) calls.back()["id"] = call.id;
  }
  const Json got = {
      {"content", parsed.content}, {"reasoning_content", parsed.reasoning}, {"tool_calls", calls}};
  return unordered(got.dump()) == unordered(expected.dump());
}

TEST(ReplyParser, ParsesTheCorpus) {
  if (testing::corpus("templates").empty()) GTEST_SKIP() << testing::kNoCorpus;
  size_t total = 0;
  std::vector<std::string> missed;
  for (const auto& file : std::filesystem::directory_iterator(testing::corpus("tool-output/cases"))) {
    const Json cases = read_json_file(file.path());
    const std::string name = cases["template"];
    const ChatTemplate chat({read_file(testing::corpus("templates") / (name + ".jinja"))});
    for (const Json& entry : cases["cases"]) {
      const std::string label = name + " " + entry["name"].get<std::string>();
      SCOPED_TRACE(label);
      std::vector<Tool> tools;
      for (const Json& tool : entry["request"].value("tools", Json())) {
        tools.push_back({tool["function"]["name"], "", tool["function"]["parameters"].dump()});
      }
      std::string text = entry["text"];
      text.resize(text.size() - entry["end_of_turn"].get<std::string>().size());
      if (!matches(parse(chat.reply_context({entry["prompt"], {}}, tools), text), entry["expected"]))
        missed.push_back(label);
      ++total;
    }
  }
  // That case is an answer inside a reasoning block that is never closed, which a stream cannot tell from
  // reasoning.
  EXPECT_THAT(missed, ::testing::ElementsAre("NVIDIA-Nemotron-Nano-v2 content")) << "of " << total;
}

}  // namespace
}  // namespace hearth
