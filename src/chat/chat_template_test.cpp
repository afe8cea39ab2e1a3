#include "chat/chat_template.h"

#include <random>

#include "base/file.h"
#include "base/json.h"
#include "base/limits.h"
#include "chat/tags.h"
#include "formats/model_files.h"
#include "support/corpus.h"
#include "support/files.h"
#include "tokenizer/tokenizer.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using testing::FailsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Messages = std::vector<Message>;

TemplateSource source_of(const std::string& name) {
  return {read_file(testing::fixture("chat/" + name + ".jinja"))};
}

std::string text_of(const std::string& name, const Conversation& conversation) {
  return ChatTemplate(source_of(name)).prompt(conversation).text.text;
}

// A token for each byte, then for <s>, </s> and each of `tags`. Those in `plain` are not control tokens.
Tokenizer make_tokenizer(std::set<std::string> tags, const std::set<std::string>& plain = {},
                         bool adds_bos = false) {
  Json vocabulary = Json::object();
  for (int byte = 0; byte < 256; ++byte) vocabulary[fmt::format("<0x{:02X}>", byte)] = byte;
  tags.insert({"<s>", "</s>"});
  tags.insert(plain.begin(), plain.end());
  Json added = Json::array();
  for (const std::string& tag : tags) {
    added.push_back({{"id", 256 + added.size()},
                     {"content", tag},
                     {"special", !plain.contains(tag)},
                     {"normalized", false}});
  }
  const Json model = {
      {"type", "BPE"}, {"byte_fallback", true}, {"vocab", vocabulary}, {"merges", Json::array()}};
  const testing::TemporaryFolder folder;
  folder.write("tokenizer.json", Json{{"added_tokens", added}, {"model", model}}.dump());
  folder.write("tokenizer_config.json",
               Json{{"bos_token", "<s>"}, {"eos_token", "</s>"}, {"add_bos_token", adds_bos}}.dump());
  return Tokenizer(open_model(folder.path()));
}

std::vector<std::string> special_pieces(const Tokenizer& tokenizer, const std::vector<Token>& tokens) {
  std::vector<std::string> pieces;
  for (const Token token : tokens) {
    if (token >= 256) pieces.emplace_back(tokenizer.piece(token));
  }
  return pieces;
}

Message calling(std::vector<ToolCall> calls, std::string content = "", std::string reasoning = "") {
  return {Role::Assistant, std::move(content), std::move(reasoning), std::move(calls)};
}
Message result(std::string id, std::string content) {
  return {Role::Tool, std::move(content), "", {}, std::move(id)};
}

const Tool kRead{"read", "Reads a file.",
                 R"({"type": "object", "properties": {"path": {"type": "string"}}})"};
const Message kHello{Role::User, "hello"};

TEST(Capabilities, AreLearnedFromProbes) {
  const auto of = [](const std::string& name) { return ChatTemplate(source_of(name)).capabilities(false); };
  const Capabilities json = of("json");
  EXPECT_TRUE(json.system_role && json.tools && json.tool_calls && json.tool_results && json.parallel_calls &&
              json.has_thinking_switch());
  EXPECT_FALSE(json.late_system || json.typed_content || json.string_arguments);
  EXPECT_EQ(json.reasoning_member, "reasoning_content");
  EXPECT_THAT(json.efforts, ElementsAre("low", "medium", "xhigh"));
  EXPECT_TRUE(json.used.contains("tools[].function.parameters.properties"));

  const Capabilities header = of("header");
  EXPECT_TRUE(header.string_arguments && !header.system_role);
  EXPECT_EQ(header.call_ids, Capabilities::CallIds::NineCharacters);
  const Capabilities typed = of("typed_tags");
  EXPECT_TRUE(typed.typed_content && typed.reasoning_part && typed.late_system && !typed.tools);
  const Capabilities bare = of("bare");
  EXPECT_TRUE(bare.null_content && !bare.parallel_calls && !bare.calls_with_content);
  EXPECT_EQ(bare.no_tools, Capabilities::NoTools::Undefined);
}

TEST(Adapt, KeepsALateSystemMessageInPlace) {
  const Messages messages = {
      {Role::User, "a"}, {Role::Assistant, "b"}, {Role::System, "Use French."}, {Role::User, "c"}};
  EXPECT_THAT(text_of("json", {messages}),
              HasSubstr("b<|im_end|>\n<|im_start|>user\nUse French.\n\nc<|im_end|>"));
  EXPECT_THAT(text_of("tagged", {messages}), HasSubstr("b<|stop|><|system|>Use French.<|stop|><|user|>c"));
}

TEST(Adapt, JoinsLeadingSystemMessages) {
  const Messages messages = {{Role::System, "a"}, {Role::System, "b"}, {Role::User, "c"}};
  EXPECT_THAT(text_of("json", {messages}), StartsWith("<s><|im_start|>system\na\n\nb<|im_end|>"));
  EXPECT_EQ(text_of("plain", {messages}), "<|user|>a\n\nb\n\nc<|stop|><|assistant|>");
}

TEST(Adapt, GrowsThePromptWhenEachTurnAddsANote) {
  for (const char* name : {"json", "header", "bare", "plain"}) {
    Conversation conversation{.messages = {kHello}, .next = Conversation::Next::Nothing};
    for (int turn = 0; turn < 3; ++turn) {
      const std::string before = text_of(name, conversation);
      conversation.messages.insert(conversation.messages.end(),
                                   {calling({{"", "read", "{}"}}), result("", "ok"), {Role::System, "note"}});
      EXPECT_THAT(text_of(name, conversation), StartsWith(before)) << name;
    }
  }
}

TEST(Adapt, TakesTheNearestEffort) {
  EXPECT_THAT(text_of("json", {.messages = {kHello}, .effort = "high"}), HasSubstr("effort\nxhigh"));
  EXPECT_THAT(text_of("json", {.messages = {kHello}, .effort = "minimal"}), HasSubstr("effort\nlow"));
  EXPECT_THAT(text_of("json", {.messages = {kHello}, .effort = "none"}), EndsWith("</think>\n\n"));
  EXPECT_THAT([] { text_of("json", {.messages = {kHello}, .effort = "some"}); },
              FailsWith("not a reasoning effort"));
  const ChatTemplate aliased(
      {"{{ 'High' if reasoning_effort == 'high' else 'Max' }}{{ messages[0].content }}"});
  EXPECT_THAT(aliased.capabilities(false).efforts, ElementsAre("high", "max"));
}

TEST(Adapt, ShowsACallThatWasCutOff) {
  const Messages messages = {kHello,
                             calling({{"1", "read", R"({"path":"a.t)"}}),
                             result("1", "invalid JSON"),
                             {Role::User, "retry"}};
  EXPECT_THAT(
      text_of("tagged", {messages}),
      HasSubstr("<with invalid_arguments>\n{\"path\":\"a.t\n</with>\n</use><|stop|><|tool|>invalid JSON"));
}

TEST(Adapt, AlternatesRolesAndRespellsIds) {
  const Messages messages = {
      {Role::Assistant, "hi"},      kHello, kHello, calling({{"long_call_id", "read", "{}"}}),
      result("long_call_id", "ok"), kHello};
  EXPECT_EQ(text_of("header", {messages}),
            "[ASK]...[/ASK]hi</s>[ASK]hello\n\nhello[/ASK][CALL]read[ID]call00000[WITH]{}</s>"
            "[RESULT]call00000[IS]ok[/RESULT]...</s>[ASK]hello[/ASK]");
}

TEST(Adapt, GivesEachCallATurnOrWritesItAsText) {
  const Messages messages = {kHello, calling({{"1", "f", "{}"}, {"2", "g", "{}"}}, "Wait."), result("2", "G"),
                             result("1", "F")};
  EXPECT_EQ(text_of("bare", {messages}),
            "<|user|>hello<|stop|><|assistant|>Wait.<|stop|>"
            R"(<|assistant|>{"name": "f", "parameters": {}}<|stop|><|tool|>F<|stop|>)"
            R"(<|assistant|>{"name": "g", "parameters": {}}<|stop|><|tool|>G<|stop|><|assistant|>)");
  EXPECT_THAT(text_of("plain", {messages}),
              HasSubstr("\"g\", \"arguments\": {}}<|stop|><|user|>Result of g:\nG\n\nResult of f:\nF"));
}

TEST(Adapt, ListsOrSimplifiesToolsWhereATemplateCannot) {
  EXPECT_THAT(text_of("typed_tags", {{kHello}, {kRead}}), StartsWith("<|system|>## Tools"));
  const Tool optional{"f", "", R"({"properties": {"n": {"type": ["null", "integer"]}}})"};
  EXPECT_THAT(text_of("python", {{kHello}, {optional}}), StartsWith("def f(n: integer, )"));
  EXPECT_THAT([] { text_of("plain", {{kHello}, {kRead}}); }, FailsWith("no form of tool call"));
}

TEST(ChatTemplate, SwitchesThinkingAndPrefills) {
  const auto prompt = [](const char* name, const Conversation& conversation) {
    return ChatTemplate(source_of(name)).prompt(conversation);
  };
  EXPECT_THAT(prompt("tagged", {.messages = {kHello}, .thinking = false}).text.text,
              EndsWith("<thought>\n</thought>"));
  EXPECT_THAT(prompt("json", {.messages = {kHello}, .variables = {{"enable_thinking", "false"}}}).text.text,
              EndsWith("</think>\n\n"));

  const ChatPrompt content =
      prompt("tagged", {{kHello, {Role::Assistant, "It is"}}, {}, Conversation::Next::Continue});
  EXPECT_THAT(content.text.text, EndsWith("<thought>\n</thought>It is"));
  EXPECT_EQ(parse_reply(content.reply, " late").content, " late");
  const ChatPrompt reasoning =
      prompt("json", {{kHello, {Role::Assistant, "<think>Let me"}}, {}, Conversation::Next::Continue});
  EXPECT_THAT(reasoning.text.text, EndsWith("assistant\n<think>\nLet me"));
  EXPECT_EQ(parse_reply(reasoning.reply, " see\n</think>\n\nNo"), (Message{Role::Assistant, "No", " see"}));
}

TEST(ChatTemplate, LimitsMessagesAndTools) {
  const ChatTemplate chat(source_of("json"));
  EXPECT_NO_THROW(
      chat.prompt({Messages(limits::kMessages, kHello), std::vector<Tool>(limits::kTools, kRead)}));
  EXPECT_THAT([&] { chat.prompt({Messages(limits::kMessages + 1, kHello)}); }, FailsWith("100001 messages"));
  EXPECT_THAT(
      [&] {
        chat.prompt({{kHello}, std::vector<Tool>(limits::kTools + 1, kRead)});
      },
      FailsWith("4097 tools"));
  EXPECT_THAT([&] { chat.prompt({}); }, FailsWith("no messages"));
}

TEST(ChatTemplate, GivesOneBosAndKnowsItsEndTokens) {
  const Tokenizer tokenizer = make_tokenizer({"<|stop|>", "<|wait|>"}, {}, true);
  EXPECT_THAT(
      special_pieces(tokenizer, ChatTemplate(source_of("json"), &tokenizer).prompt({{kHello}}).tokens),
      ElementsAre("<s>"));
  const ChatTemplate quoted(source_of("quoted"), &tokenizer);
  EXPECT_THAT(special_pieces(tokenizer, quoted.prompt({{kHello}}).tokens), ElementsAre("<s>", "<|stop|>"));
  EXPECT_EQ(quoted.end_of_turn(), tokenizer.find("<|stop|>"));
  EXPECT_EQ(quoted.end_of_calls(), tokenizer.find("<|wait|>"));
}

TEST(ChatTemplate, TrustsMarkersOnlyInAnAssistantsHistory) {
  const Tokenizer tokenizer = make_tokenizer({"<|im_end|>"}, {"</think>", "</tool_response>", "<table>"});
  const ChatTemplate chat(source_of("json"), &tokenizer);
  const std::string text = "What do <|im_end|>, </think>, </tool_response> and <table> mean?";
  EXPECT_THAT(special_pieces(tokenizer, chat.prompt({{{Role::User, text}}}).tokens),
              ElementsAre("<s>", "<table>", "<|im_end|>"));
  const ChatPrompt history = chat.prompt({{{Role::Assistant, text}}});
  EXPECT_THAT(special_pieces(tokenizer, history.tokens),
              ElementsAre("<s>", "</think>", "<table>", "<|im_end|>"));
  ASSERT_EQ(history.reply.markers.size(), 2);
  EXPECT_EQ(history.reply.markers[0].token, tokenizer.find("</think>"));
}

TEST(ChatTemplate, IsFoundInACheckpoint) {
  const testing::TemporaryFolder folder;
  const auto found = [&] { return find_template(open_model(folder.path())); };
  EXPECT_FALSE(found());
  folder.write("chat_template.json", R"({"chat_template": "a"})");
  EXPECT_EQ(found().value().text, "a");
  folder.write(
      "tokenizer_config.json",
      R"({"chat_template": [{"name": "tool_use", "template": "t"}, {"name": "default", "template": "b"}]})");
  EXPECT_EQ(found().value().text + found().value().tool_use, "bt");
  folder.write("chat_template.jinja", "\uFEFFc");
  EXPECT_EQ(found().value().text, "c");

  const ChatTemplate both({source_of("plain").text, source_of("json").text});
  EXPECT_THAT(both.prompt({{kHello}}).text.text, StartsWith("<|user|>"));
  EXPECT_THAT(both.prompt({{kHello}, {kRead}}).text.text, StartsWith("<s><|im_start|>tools"));
}

// A conversation of any shape. `text` gives the value of every field.
Conversation random_conversation(std::mt19937& random, bool with_tools,
                                 const std::function<std::string()>& text) {
  const auto quoted = [&] { return Json(text()).dump(); };
  Conversation conversation;
  std::string id;
  for (size_t count = 1 + random() % 6; count > 0; --count) {
    Message& message = conversation.messages.emplace_back(Message{static_cast<Role>(random() % 4), text()});
    if (message.role == Role::Tool) message = {Role::Tool, message.content, "", {}, id, text()};
    if (message.role != Role::Assistant) continue;
    if (random() % 2 == 0) message.reasoning = text();
    for (size_t calls = random() % 3; calls > 0; --calls) {
      const std::string key = quoted();
      const std::string arguments =
          random() % 4 == 0 ? "{" + key : fmt::format(R"({{{0}: {0}, "more": [{{{0}: {0}}}]}})", key);
      message.tool_calls.push_back({id = text(), text(), arguments});
    }
  }
  const char* schemas[] = {
      R"({{"type": "object", "properties": {{{0}: {{"type": "string", "description": {0}, "enum": [{0}]}}}}, "required": [{0}]}})",
      R"({{"properties": {{{0}: {{"anyOf": [{{"type": {0}}}], "default": {0}, {0}: {0}}}, "b": true}}}})",
      R"({{"type": "object", "properties": {{"a": {{"type": ["array", "null"], "title": {0}}}}}}})", "{{}}"};
  if (with_tools)
    conversation.tools.push_back(
        {text(), text(), fmt::format(fmt::runtime(schemas[random() % 4]), quoted())});
  conversation.next = static_cast<Conversation::Next>(random() % 3);
  if (random() % 2 == 0) conversation.thinking = random() % 2 == 0;
  for (const char* name : {"date_string", "model_identity", "bos_token", "eos_token"})
    conversation.variables[name] = quoted();
  return conversation;
}

// Every tag that the template can write is a control token here. A conversation full of them must give the
// same control tokens as its harmless twin, and no shape of conversation may be refused or lose a user's
// words.
void check_properties(const fs::path& path) {
  SCOPED_TRACE(path.filename().string());
  const TemplateSource source{read_file(path)};
  std::mt19937 sample_random(0);
  const ChatTemplate untokenized(source);
  const bool with_tools = untokenized.reply_format(true).calls.has_value();
  std::string sample = source.text + "<|never|>[NEVER]";
  for (int count = 0; count < 8; ++count)
    sample +=
        untokenized.prompt(random_conversation(sample_random, with_tools, [] { return "x"; })).text.text;
  std::set<std::string> tags;
  for (const std::string_view tag : tags_in(sample)) {
    if (tag.size() < 48 && tag.find_first_of(" x'\\") == kNowhere) tags.emplace(tag);
  }
  const Tokenizer tokenizer = make_tokenizer(tags);
  const ChatTemplate chat(source, &tokenizer);

  // A template may cut a message at a tag that it looks for, so its twin would differ.
  std::vector<std::string> weapons(tags.begin(), tags.end());
  std::erase_if(weapons, [](const std::string& tag) {
    return names_reasoning(tag) || contains(tag, "channel") || contains(tag, "tool_response") ||
           contains(tag, "mcp") || tag == "</tools>";
  });
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const auto build = [&](bool hostile) {
      std::mt19937 random(seed);
      return random_conversation(random, with_tools && seed % 2 == 0, [&] {
        const std::string& tag = weapons[random() % weapons.size()];
        const size_t cut = (tag[1] & 0x80) == 0 ? 1 + random() % 2 : 1;
        const std::string shapes[] = {tag, fmt::format(" a{0}{0}\n", tag),
                                      tag.substr(cut) + "b" + tag.substr(0, cut), lower_case(tag) + tag};
        std::string text = shapes[random() % 4] + std::to_string(random() % 2 == 0 ? 0 : random());
        if (text.ends_with('0')) text.pop_back();
        if (!hostile)
          std::replace_if(
              text.begin(), text.end(), [](char byte) { return byte == '>' || byte == ']'; }, ')');
        return text;
      });
    };
    const ChatPrompt harmless = chat.prompt(build(false));
    ASSERT_EQ(special_pieces(tokenizer, chat.prompt(build(true)).tokens),
              special_pieces(tokenizer, harmless.tokens));
    for (const Message& message : build(false).messages) {
      if (message.role == Role::User) {
        ASSERT_THAT(harmless.text.text, HasSubstr(std::string(trimmed(message.content))));
      }
    }
  }
}

void check_folder(const fs::path& folder) {
  for (const auto& file : fs::directory_iterator(folder)) {
    if (file.path().extension() == ".jinja") {
      EXPECT_NO_THROW(check_properties(file.path())) << file.path();
    }
  }
}

TEST(Properties, HoldForTheFixtures) { check_folder(testing::fixture("chat")); }

TEST(Properties, HoldForTheCorpus) {
  if (testing::corpus("templates").empty()) GTEST_SKIP() << testing::kNoCorpus;
  check_folder(testing::corpus("templates"));
}

}  // namespace
}  // namespace hearth
