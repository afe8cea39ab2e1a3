#include "service/guide.h"

#include "base/file.h"
#include "chat/tags.h"
#include "engine/job.h"
#include "grammar/compile.h"
#include "support/corpus.h"
#include "support/served.h"

namespace hearth {
namespace {

using namespace testing;

constexpr const char* kWeather =
    R"({"type": "object", "additionalProperties": false, "required": ["city", "days"],
  "properties": {"city": {"type": "string", "pattern": "^[A-Z][a-z]{1,4}$"}, "unit": {"enum": ["C", "F"]},
                 "days": {"type": "integer", "minimum": 1, "maximum": 9}, "hourly": {"type": "boolean"},
                 "at": {"type": "array", "items": {"enum": [6, 12]}, "maxItems": 2}}})";
const std::vector<Tool> kTools = {{"weather", "", kWeather},
                                  {"grep", "", R"({"additionalProperties": false})"}};
const Constraint kColours = {Constraint::Kind::Gbnf, R"(root ::= "red" | "blue")"};

// A model with a token for each byte, and a few more.
class Writer {
 public:
  static constexpr Token kEnd = 256, kCrossing = 257, kBadClose = 258, kGoodClose = 259;

  Writer(const ReplyContext& context, const Constraint& constraint, bool must_call,
         const std::string& tool = "")
      : parser_(context),
        guide_(compile_reply_grammar(context, constraint, must_call, tool), trie(), {kEnd},
               parser_.in_reasoning()) {}

  std::vector<Token> allowed() {
    std::vector<float> logits(trie()->size());
    guide_.mask(logits);
    std::vector<Token> tokens;
    for (Token token = 0; static_cast<size_t>(token) < logits.size(); ++token) {
      if (logits[token] != kBannedLogit) tokens.push_back(token);
    }
    return tokens;
  }

  void write(std::string_view text) {
    for (const char byte : text) {
      ASSERT_THAT(allowed(), ::testing::Contains(static_cast<uint8_t>(byte))) << text_ << " + " << text;
      take(static_cast<uint8_t>(byte));
    }
  }

  // Draws at random for as long as the guide binds it, and closes any reasoning.
  Message finish(std::mt19937& random, const ReplyFormat& format) {
    while (text_.size() < 5000) {
      if (parser_.in_reasoning())
        write("Hm." + std::string(format.channels ? channel::kEnd : trimmed(format.reasoning_close)));
      if (!guide_.is_binding() || guide_.is_complete()) break;
      const std::vector<Token> tokens = allowed();
      if (tokens.empty()) break;
      take(tokens[random() % tokens.size()]);
    }
    append(message_, parser_.finish());
    return message_;
  }

  const std::string& text() const { return text_; }

 private:
  static std::shared_ptr<const grammar::TokenTrie> trie() {
    std::vector<std::string> pieces(256);
    for (size_t byte = 0; byte < pieces.size(); ++byte) pieces[byte] = static_cast<char>(byte);
    pieces.insert(pieces.end(), {"", "=list", ">x", ">\n"});
    static const auto kTrie = std::make_shared<grammar::TokenTrie>(pieces);
    return kTrie;
  }

  void take(Token token) {
    text_ += trie()->piece(token);
    append(message_, parser_.push(trie()->piece(token)));
    guide_.take(token, parser_.in_reasoning());
  }

  ReplyParser parser_;
  Guide guide_;
  Message message_;
  std::string text_;
};

ReplyContext context_of(const std::filesystem::path& file, const std::vector<Tool>& tools) {
  const ChatTemplate chat({read_file(file)});
  Conversation conversation{{{Role::User, "hello"}}, tools};
  try {
    return chat.prompt(conversation).reply;
  } catch (const Error&) {  // the template has no calls
    conversation.tools.clear();
    return chat.prompt(conversation).reply;
  }
}

void check_templates(const std::filesystem::path& folder) {
  const grammar::Grammar weather = grammar::compile_json_schema(kWeather);
  std::mt19937 random(1);
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".jinja") continue;
    SCOPED_TRACE(entry.path().filename().string());
    const ReplyContext plain = context_of(entry.path(), {});
    const ReplyContext context = context_of(entry.path(), kTools);
    for (int round = 0; round < 6; ++round) {
      Writer colour(plain, kColours, false);
      EXPECT_THAT(colour.finish(random, *plain.format).content, ::testing::AnyOf("red", "blue"))
          << colour.text();
      if (context.tools.empty() || !context.format->calls) continue;
      const bool is_named = round % 2 == 0;
      Writer caller(context, {}, true, is_named ? "weather" : "");
      const Message message = caller.finish(random, *context.format);
      bool is_right = message.content.empty() && !message.tool_calls.empty() &&
                      (!is_named || message.tool_calls.size() == 1);
      for (const ToolCall& call : message.tool_calls) {
        is_right &= call.name == "weather"
                        ? !grammar::find_mismatch(weather, without_blanks(call.arguments))
                        : !is_named && call.name == "grep" && without_blanks(call.arguments) == "{}";
      }
      EXPECT_TRUE(is_right) << caller.text();
      if (!is_right) break;
    }
  }
}

// What the template itself writes for a call must stay possible.
void check_ordinary_calls(const std::filesystem::path& folder) {
  const ToolCall call{"abcDEF123", "weather", R"({"days": 2, "unit": "C", "city": "Oslo", "at": [6, 12]})"};
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".jinja") continue;
    SCOPED_TRACE(entry.path().filename().string());
    ReplyContext context = context_of(entry.path(), kTools);
    context.start = ReplyContext::Start::Content;
    const auto rules = compile_reply_grammar(context, {}, false, "");
    if (rules == nullptr) continue;
    Conversation conversation{
        {{Role::User, "hello"}, {Role::Assistant, "", "", {call}}}, kTools, Conversation::Next::Nothing};
    const std::string text = ChatTemplate({read_file(entry.path())}).prompt(conversation).text.text;
    const size_t trigger = text.rfind(rules->trigger, text.rfind("weather"));
    ASSERT_NE(trigger, kNowhere);
    const std::string rest = text.substr(trigger + rules->trigger.size());
    // Some templates forget to close a single call.
    EXPECT_EQ(grammar::find_mismatch(rules->grammar, rest).value_or(rest.size()), rest.size()) << rest;
  }
}

TEST(Guide, WritesWhatTheParserReads) {
  check_templates(fixture("chat"));
  check_ordinary_calls(fixture("chat"));
}

TEST(Guide, WritesWhatTheParserReadsForRealTemplates) {
  if (corpus("templates").empty()) GTEST_SKIP() << kNoCorpus;
  check_templates(corpus("templates"));
  check_ordinary_calls(corpus("templates"));
}

TEST(Guide, BindsACallFromItsOpeningMarker) {
  using ::testing::Contains;
  using ::testing::Not;
  const std::string open = "<tool_call>\n<function=";
  CallFormat calls;
  calls.open = calls.open_at_start = open;
  calls.close = "\n</function>";
  calls.header = {{false, ">\n"}};
  const auto format = std::make_shared<ReplyFormat>();
  format->calls = calls;
  const ReplyContext context{format, {kTools[1]}};
  Writer writer(context, {}, false);
  EXPECT_THAT(writer.allowed(), ::testing::SizeIs(260));
  const size_t tag_end = open.find('>');
  writer.write("Any text. " + open.substr(0, tag_end));
  EXPECT_THAT(writer.allowed(),
              ::testing::AllOf(Contains(Writer::kGoodClose), Not(Contains(Writer::kBadClose))));
  writer.write(open.substr(tag_end, open.size() - tag_end - 1));
  EXPECT_THAT(writer.allowed(), Not(Contains(Writer::kCrossing)));
  std::mt19937 random(1);
  const Message message = writer.finish(random, *context.format);
  EXPECT_THAT(message.content, ::testing::StartsWith("Any text."));
  ASSERT_EQ(message.tool_calls.size(), 1U);
  EXPECT_EQ(message.tool_calls[0].name, "grep");
}

TEST(Guide, TakesAnyToolSchema) {
  for (const char* schema :
       {"", R"({"$ref": "#"})", R"({"type": "string"})", R"({"properties": {"a": {"pattern": "(?=a)b"}}})",
        R"({"properties": {"a": {"items": {"maxLength": 65536}, "uniqueItems": true}}})"}) {
    const auto rules =
        compile_reply_grammar(context_of(fixture("chat/json.jinja"), {{"f", "", schema}}), {}, true, "");
    EXPECT_TRUE(rules->binds_turn) << schema;
  }
  EXPECT_THAT([] { compile_reply_grammar({}, {}, true, ""); }, FailsWith("no tools"));
}

TEST(Guide, BindsAModelAndDraftsWhatIsForced) {
  Request request{.prompt = random_prompt(9, 1), .sampling = {.seed = 5}, .max_tokens = 200};
  request.constraint = {Constraint::Kind::Gbnf, R"(root ::= [a-c]{3} " is followed by forced text " [0-9])"};
  Service drafting(tiny_model("llama"), served_options());
  Service plain(tiny_model("llama"), without_drafts());
  const Transcript transcript = ask(drafting, request);
  EXPECT_THAT(transcript.choices[0].message.content,
              ::testing::MatchesRegex("[a-c]{3} is followed by forced text [0-9]"));
  EXPECT_EQ(transcript.choices[0].finished.reason, Finish::EndOfTurn);
  EXPECT_EQ(transcript.tokens(), ask(plain, request).tokens());
  EXPECT_LT(drafting.counters().steps, plain.counters().steps);

  request.ignore_eos = true;
  EXPECT_EQ(ask(plain, request).choices[0].message, transcript.choices[0].message);
  request.constraint = {Constraint::Kind::JsonSchema, R"({"contains": {}})"};
  EXPECT_THAT([&] { ask(plain, request); }, FailsWith("contains"));
}

}  // namespace
}  // namespace hearth
