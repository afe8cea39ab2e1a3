#include <random>
#include <sstream>

#include "base/file.h"
#include "base/json.h"
#include "grammar/compile.h"
#include "grammar/matcher.h"
#include "support/corpus.h"
#include "support/files.h"

namespace hearth::grammar {
namespace {

using testing::FailsWith;
using Texts = std::vector<std::string>;

struct Case {
  std::string source;
  Texts accepted;
  Texts rejected;
};

// Model-written, as are the grammars below.
const std::vector<Case> kSchemas = {
    {"{}",
     {"null", "-0.5e+10", R"({"a": [1, {"a": true}], "ab": ""})", "[\r\n\t1\r\n]", R"("\ud83d\ude00\/é")"},
     {"", "01", "1.", "1e999", "[1,]", "[,1]", "[1,  2]", "[\n\n1]", R"({"a":1,"a":2})",
      R"({"é":1,"\u00e9":2})", R"({"\"":1,"\"":2})", R"("\ud83d")", "\"\n\"", "\"\xC0\x80\"",
      "\"\xED\xA0\x80\"", "\"\xF4\x90\x80\x80\""}},
    {R"({"properties": {"a": {"type": "integer"}, "ab": {"const": "x"}, "no": false}, "required": ["ab"],
         "additionalProperties": false, "type": "object"})",
     {R"({"ab":"x"})", R"({"ab":"x","a":1})", R"({"a":1,"ab":"x"})"},
     {"{}", R"({"a":1})", R"({"ab":"x","ab":"x"})", R"({"ab":"x","b":1})", R"({"ab":"x","no":1})"}},
    {R"({"type": "object", "properties": {"a": {"type": "null"}}, "patternProperties": {"^x": {"type": "integer"},
         "y$": {"minimum": 5}}, "additionalProperties": {"type": "boolean"}})",
     {R"({"xy":5,"x":1,"b":true,"a":null})"},
     {R"({"xy":4})", R"({"a":true})", R"({"\u0061":true})", R"({"b":1})"}},
    {R"({"type": "object", "required": ["z"], "minProperties": 2, "maxProperties": 2,
         "propertyNames": {"pattern": "^[x-z]$"}, "additionalProperties": {"type": "null"}})",
     {R"({"x":null,"z":null})"},
     {R"({"z":null})", R"({"x":null,"y":null})", R"({"z":null,"a":null})"}},
    {R"({"type": "object", "patternProperties": {"^[ab]$": {"const": 1}}, "additionalProperties": false})",
     {R"({"b":1,"a":1})"},
     {R"({"b":1,"b":1})"}},
    {R"({"type": "array", "prefixItems": [{"type": "null"}], "items": {"enum": [1, 2.5, "é", [{"a": 1}]]},
         "minItems": 2, "maxItems": 3})",
     {"[null,1]", R"([null,2.5,"\u00e9"])", R"([null,[{"a": 1}]])"},
     {"[null]", "[1,1]", "[null,1,1,1]", "[null,2]"}},
    {R"({"type": "string", "minLength": 2, "maxLength": 3})",
     {R"("éé")", R"("\ud83d\ude00\n😀")"},
     {R"("é")", R"("abcd")"}},
    {R"({"type": "string", "pattern": "^(abc)+$|é\\d", "minLength": 4, "maxLength": 7})",
     {R"("abcabc")", R"("xé1x")"},
     {R"("abc")", R"("abcabcabc")", R"("xxéx")"}},
    {R"({"type": "string", "maxLength": 2147483647})", {R"("a")"}, {"1"}},
    {R"({"type": "integer", "minimum": 1, "maximum": 999, "multipleOf": 331})",
     {"331", "993"},
     {"0", "33", "1324"}},
    {R"({"type": "number", "exclusiveMinimum": -1.5, "maximum": 0.25})",
     {"-1.49", "0", "0.250"},
     {"-1.5", "-1.4999999999999999", "0.251", "1", "0.1e5"}},
    {R"({"type": "integer", "maximum": -10, "exclusiveMaximum": true})", {"-11", "-9999"}, {"-10", "11"}},
    {R"({"$ref": "#/$defs/a~1b", "$defs": {"a/b": {"type": "array", "items": {"$ref": "#"}}}})",
     {"[[],[[]]]"},
     {"[1]"}},
    {R"({"allOf": [{"type": "integer", "multipleOf": 4}, {"multipleOf": 6, "minimum": 1}]})",
     {"12"},
     {"6", "0"}},
    {R"({"oneOf": [{"type": "integer", "maximum": 5}, {"type": "number", "minimum": 3}]})",
     {"2", "6"},
     {"4"}},
    {R"({"type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
     {R"({"a":1})", R"({"b":1})"},
     {"{}", R"({"a":1,"b":1})"}},
    {R"({"oneOf": [{"properties": {"a": {}}, "additionalProperties": false},
                   {"properties": {"b": {}}, "additionalProperties": false}]})",
     {R"({"a":1})", R"({"b":1})"},
     {"{}", "1"}},
    {R"({"type": "string", "not": {"enum": ["a", "b"]}})", {R"("")", R"("ab")"}, {R"("a")", R"("\u0062")"}},
    {R"({"if": {"type": "string"}, "then": {"minLength": 1}, "else": {"type": "null"}})",
     {R"("a")", "null"},
     {R"("")", "1"}},
    {R"({"dependentRequired": {"a": ["b"]}})", {"1", R"({"b":1})", R"({"a":1,"b":1})"}, {R"({"a":1})"}},
    {R"({"format": "date-time"})", {R"("2024-02-29T23:59:59.5+01:00")"}, {R"("2100-02-29T00:00:00Z")"}},
    {R"({"format": "ipv6"})",
     {R"("::")", R"("1::8")", R"("::ffff:1.2.3.4")", R"("1:2:3:4:5:6:7::")"},
     {R"("1::2::3")", R"("1:2:3:4:5:6:7")"}},
    {R"({"format": "uri"})",
     {R"("https://a.example:80/b%20c?d#e")", R"("urn:x:y")"},
     {R"("no uri")", R"("/a")"}},
};

const std::vector<Case> kGrammars = {
    {"\xEF\xBB\xBF# colours\r\nroot ::= \"red\" # one\r\n  | \"blue\"\r\n",
     {"red", "blue"},
     {"", "re", "reds"}},
    {R"(root ::= [^a-c\n]{2,3} "\x41\u00e9" .?)", {"éxAé", "xyzAé\n"}, {"xAé", "axAé", "wxyzAé"}},
    {"root ::= (\"a\"? | b*)* \"c\"\nb ::= \"b\" |", {"c", "abbac"}, {"ab"}},
    {"root ::= (\"a\"?){3,2147483647} \"b\"{2,}", {"bb", "aaaabbb"}, {"ab"}},
    {"root ::= \"a\" | \"b\" loop\nloop ::= \"c\" loop", {"a"}, {"b", "bc"}},
    {"root ::= term \"+\" root | term\nterm ::= [0-9] | \"(\" root \")\"",
     {"1+(2+3)", std::string(300, '(') + "1" + std::string(300, ')')},
     {"(1", "1+"}},
};

// Every byte, and tokens that cross the parts of a JSON text.
const TokenTrie& small_vocabulary() {
  static const TokenTrie kTrie([] {
    Texts pieces = {"",     "a",        "ab",    "abc", "abcd",    "é",
                    "éé",   "\xF0\x9F", "a\xC3", "\":", "\",\"",   "\"}",
                    "a\":", "{\"",      "[]",    "],",  "12",      "331",
                    "0.",   "null",     "\n  ",  " \"", "\\n",     "\\u00",
                    "x\"",  "red",      "1,\"",  ")+",  "\":1,\"", std::string(40, 'a')};
    for (int byte = 0; byte < 256; ++byte) pieces.emplace_back(1, static_cast<char>(byte));
    return pieces;
  }());
  return kTrie;
}

Token byte_token(char byte) {
  return static_cast<Token>(small_vocabulary().size() - 256 + static_cast<uint8_t>(byte));
}

// Takes random allowed tokens. Returns the text if it comes to an end.
std::optional<std::string> wander(const Grammar& grammar, std::mt19937& random, bool compares_with_accept) {
  const TokenTrie& trie = small_vocabulary();
  Matcher matcher(grammar, trie);
  std::string text;
  for (int step = 0; step < 60; ++step) {
    const TokenMask mask = matcher.mask();
    std::vector<Token> allowed;
    for (Token token = 0; static_cast<size_t>(token) < trie.size(); ++token) {
      const bool closes = trie.piece(token).find_first_of("\"]}") != std::string::npos;
      if (is_allowed(mask, token)) allowed.insert(allowed.end(), closes ? 20 : 1, token);
      if (!compares_with_accept) continue;
      const bool accepted = matcher.accept(token);
      matcher.roll_back(accepted ? 1 : 0);
      // Only a token that spans two keys may be masked out of caution.
      if (accepted != is_allowed(mask, token) && !(accepted && trie.piece(token) == "\":1,\"")) {
        ADD_FAILURE() << "the mask is wrong about '" << trie.piece(token) << "' after " << text;
      }
    }
    if (matcher.is_complete() && (allowed.empty() || random() % 4 == 0)) return text;
    const Token token = allowed.empty() ? 0 : allowed[random() % allowed.size()];
    if (!matcher.accept(token)) {
      ADD_FAILURE() << "a dead end after " << text;
      break;
    }
    text += trie.piece(token);
  }
  return {};
}

void check(const std::vector<Case>& cases, Grammar (*compile)(std::string_view)) {
  std::mt19937 random(1);
  for (const Case& one : cases) {
    SCOPED_TRACE(one.source);
    const Grammar grammar = compile(one.source);
    for (const std::string& text : one.accepted)
      EXPECT_EQ(find_mismatch(grammar, text), std::nullopt) << text;
    for (const std::string& text : one.rejected)
      EXPECT_NE(find_mismatch(grammar, text), std::nullopt) << text;
    for (int round = 0; round < 30; ++round) {
      const std::optional<std::string> text = wander(grammar, random, true);
      if (text && compile == compile_json_schema) {
        EXPECT_NO_THROW(parse_json(*text, "the reply")) << *text;
      }
    }
  }
}

TEST(Grammar, FollowsSchemas) { check(kSchemas, compile_json_schema); }
TEST(Grammar, FollowsGbnf) { check(kGrammars, compile_gbnf); }

TEST(Grammar, RefusesByName) {
  const std::vector<std::pair<std::string, std::string>> schemas = {
      {R"({"properties": {"a": {"uniqueItems": true}}})", "\"uniqueItems\" at #/properties/a"},
      {R"({"multipleOf": 0.01})", "multipleOf"},
      {R"({"pattern": "^*a$"})", "repeats an anchor"},
      {R"({"pattern": "(?=a)b"})", "lookaround"},
      {R"({"pattern": "a.{40}$"})", "too complex"},
      {R"({"$ref": "#/$defs/absent"})", "$ref"},
      {R"({"$ref": "#"})", "cycle"},
      {R"({"type": "text"})", "\"type\""},
      {R"({"type": "string", "minLength": 2, "maxLength": 1})", "no value"},
      {R"({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]})", "no value"},
      {R"({"minItems": 2147483648})", "limit"}};
  for (const auto& one : schemas) EXPECT_THAT([&] { compile_json_schema(one.first); }, FailsWith(one.second));
  const std::vector<std::pair<std::string, std::string>> grammars = {
      {"root ::= \"a\"\nb ::= (\"a\"", "line 2, column 11"},
      {"root ::= x? root \"a\" | \"a\"\nx ::= \"x\"", "'root' has left recursion"},
      {"root ::= other", "'other'"},
      {"start ::= \"a\"", "'root'"},
      {"root ::= \"a\" root", "no text"},
      {"root ::= \"a\"{2147483648}", "limit"}};
  for (const auto& one : grammars) EXPECT_THAT([&] { compile_gbnf(one.first); }, FailsWith(one.second));
}

TEST(Grammar, LimitsNesting) {
  const auto schema = [](size_t depth) {
    std::string text;
    for (size_t level = 1; level < depth; ++level) text += R"({"items":)";
    compile_json_schema(text + "{" + std::string(depth, '}'));
  };
  const auto gbnf = [](size_t depth) {
    compile_gbnf("root ::= " + std::string(depth, '(') + "." + std::string(depth, ')'));
  };
  EXPECT_NO_THROW(schema(limits::kSchemaDepth));
  EXPECT_THAT([&] { schema(limits::kSchemaDepth + 1); }, FailsWith("limit"));
  EXPECT_NO_THROW(gbnf(limits::kGrammarDepth));
  EXPECT_THAT([&] { gbnf(limits::kGrammarDepth + 1); }, FailsWith("limit"));
}

TEST(Grammar, LimitsEnumsAndProperties) {
  const auto list = [](const char* open, const char* item, size_t count, const char* close) {
    std::string text = open;
    for (size_t index = 0; index < count; ++index)
      text += fmt::format("{}\"v{}\"{}", index > 0 ? "," : "", index, item);
    return compile_json_schema(text + close);
  };
  EXPECT_FALSE(find_mismatch(list(R"({"enum":[)", "", limits::kEnumValues, "]}"), R"("v99999")"));
  EXPECT_THAT([&] { list(R"({"enum":[)", "", limits::kEnumValues + 1, "]}"); }, FailsWith("over the limit"));
  const char* null = R"(:{"type":"null"})";
  EXPECT_TRUE(
      find_mismatch(list(R"({"properties":{)", null, limits::kSchemaProperties, "}}"), R"({"v99999":1})"));
  EXPECT_THAT([&] { list(R"({"properties":{)", null, limits::kSchemaProperties + 1, "}}"); },
              FailsWith("over the limit"));
}

TEST(Grammar, RelaxesOnlyWhatAToolCannotHave) {
  Grammar grammar;
  const Arguments arguments =
      add_arguments(grammar, R"({"properties": {"a": {"uniqueItems": true, "maxItems": 2}}})");
  ASSERT_TRUE(grammar.finish(arguments.object));
  EXPECT_THAT(arguments.relaxed, ::testing::ElementsAre(::testing::HasSubstr("uniqueItems")));
  EXPECT_FALSE(find_mismatch(grammar, R"({"a":[1,1]})"));
  EXPECT_TRUE(find_mismatch(grammar, R"({"a":[1,2,3]})"));
}

TEST(Matcher, FindsForcedTextAndRollsBack) {
  const Grammar grammar = compile_json_schema(R"({"enum": ["north", "none"]})");
  Matcher matcher(grammar, small_vocabulary());
  EXPECT_EQ(matcher.forced_text(99), "\"no");
  for (const char byte : std::string("\"nor")) ASSERT_TRUE(matcher.accept(byte_token(byte)));
  EXPECT_EQ(matcher.forced_text(99), "th\"");
  matcher.roll_back(1);
  EXPECT_TRUE(matcher.accept(byte_token('n')));
}

TEST(Matcher, LeadsToTheRequiredKeys) {
  const Grammar grammar = compile_json_schema(R"({"required": ["name"]})");
  Matcher matcher(grammar, small_vocabulary(), grammar.root, R"({"a":1,"b":1,"c":1,")");
  EXPECT_EQ(matcher.forced_text(99), "name\"");
  EXPECT_FALSE(find_mismatch(grammar, R"({"a":1,"b":1,"c":1,"d":1,"name":1})"));
}

TEST(Matcher, KeepsItsPlaceWhenItFreesMemory) {
  const Grammar grammar = compile_json_schema(R"({"additionalProperties": {"minimum": 0}})");
  std::string text = "{";
  for (int key = 0; key < 3000; ++key) text += fmt::format(R"("{}":{},)", key, key);
  Matcher matcher(grammar, small_vocabulary());
  for (const char byte : text + "\"7") {
    ASSERT_TRUE(is_allowed(matcher.mask(), byte_token(byte)) && matcher.accept(byte_token(byte)));
  }
  EXPECT_FALSE(is_allowed(matcher.mask(), byte_token('"')));
}

TEST(Grammar, AgreesWithTheCorpus) {
  const std::filesystem::path folder = testing::corpus("json-schema");
  if (folder.empty()) GTEST_SKIP() << testing::kNoCorpus;
  std::istringstream lines(read_file(folder / "schemas.jsonl"));
  std::mt19937 random(1);
  size_t schemas = 0;
  size_t passed = 0;
  for (std::string line; std::getline(lines, line); ++schemas) {
    const Json record = parse_json(line, "the corpus");
    SCOPED_TRACE(record["id"].dump());
    try {
      const Grammar grammar = compile_json_schema(record["schema"].dump());
      for (const Json& test : record["tests"]) {
        if (test.value("format_only", false)) continue;
        for (const std::string& text : {test["data"].dump(), test["data"].dump(2, ' ', true)}) {
          const std::optional<size_t> at = find_mismatch(grammar, text);
          EXPECT_EQ(!at, test["valid"] == true) << text.substr(std::max<size_t>(at.value_or(0), 60) - 60, 70);
        }
      }
      wander(grammar, random, false);
      ++passed;
    } catch (const Error& error) {
      fmt::print("{}: {}\n", record["id"].dump(), error.what());
    }
  }
  fmt::print("{} of {} schemas compile\n", passed, schemas);
  EXPECT_GE(passed * 100, schemas * 92);
}

}  // namespace
}  // namespace hearth::grammar
