#include "tokenizer/tokenizer.h"

#include <random>
#include <sstream>
#include <thread>

#include "base/json.h"
#include "base/limits.h"
#include "formats/model_files.h"
#include "support/corpus.h"
#include "support/files.h"
#include "support/gguf_builder.h"
#include "tokenizer/definition.h"
#include "tokenizer/detokenizer.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using testing::FailsWith;
using testing::GgufBuilder;
using ::testing::Not;
using testing::TemporaryFolder;
using Tokens = std::vector<Token>;

constexpr EncodeOptions kBare = {.add_special = false};
constexpr EncodeOptions kPlain = {.add_special = false, .parse_special = false};

fs::path fixture(const std::string& name) { return testing::fixture("tokenizers/" + name); }
Tokenizer load(const std::string& name) { return Tokenizer(open_model(fixture(name))); }

Tokenizer load(const GgufBuilder& builder) {
  const TemporaryFolder folder;
  return Tokenizer(open_model(folder.write("vocabulary.gguf", builder.build())));
}

// Tokens that start with '<' are control tokens, and those that start with '[' are added ones.
GgufBuilder vocabulary(const std::vector<std::string>& tokens) {
  std::vector<int32_t> kinds(tokens.size(), 1);
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].size() > 2 && (tokens[i][0] == '<' || tokens[i][0] == '['))
      kinds[i] = tokens[i][0] == '<' ? 3 : 4;
  }
  GgufBuilder builder;
  builder.text("tokenizer.ggml.model", "llama").integer("tokenizer.ggml.add_space_prefix", 0);
  builder.array("tokenizer.ggml.tokens", ValueType::String, tokens);
  return builder.array("tokenizer.ggml.token_type", ValueType::I32, kinds);
}

// The checkpoint `name`, with a JSON merge patch applied and with other files beside it.
Tokenizer load_patched(const std::string& name, const std::string& patch,
                       const std::map<std::string, std::string>& others = {}) {
  const TemporaryFolder folder;
  Json file = read_json_file(fixture(name) / "tokenizer.json");
  file.merge_patch(parse_json(patch, "the patch"));
  folder.write("tokenizer.json", "\xEF\xBB\xBF" + file.dump());
  for (const auto& [other, bytes] : others) folder.write(other, bytes);
  return Tokenizer(open_model(folder.path()));
}

// Text in which the bytes between { and } come from the request.
MarkedText marked(std::string_view notation) {
  MarkedText result;
  for (const char byte : notation) {
    if (byte == '{') result.request.push_back({result.text.size(), 0});
    if (byte == '}') result.request.back().end = result.text.size();
    if (byte != '{' && byte != '}') result.text += byte;
  }
  return result;
}

std::string repeated(std::string_view part, size_t bytes) {
  std::string text(part);
  while (text.size() < bytes) text += text;
  return text;
}

std::string jumble(std::mt19937& random, const std::vector<std::string>& atoms) {
  std::string text;
  for (size_t count = 1 + random() % 10; count > 0; --count) text += atoms[random() % atoms.size()];
  return text;
}

class Reference : public ::testing::TestWithParam<std::string> {};

TEST_P(Reference, GivesTheIdsOfTheLibraryThatTrainedIt) {
  const Tokenizer tokenizer = load(GetParam());
  const Json answers = read_json_file(fixture(GetParam()).replace_extension(".json"));
  ASSERT_GT(answers["cases"].size(), 90);
  for (int round = 0; round < 2; ++round) {  // the second meets what the first has taught the tables
    for (const Json& entry : answers["cases"]) {
      EXPECT_EQ(tokenizer.encode(entry[0].get<std::string>()), entry[1].get<Tokens>())
          << entry[0].dump(-1, ' ', true);
    }
  }
  if (!answers.contains("pair")) return;
  const TokenPair pair = tokenizer.encode_pair("the cat", "is warm");
  EXPECT_EQ(pair.tokens, answers["pair"].get<Tokens>());
  if (GetParam().starts_with("wordpiece") || GetParam().starts_with("unigram")) {
    EXPECT_EQ(pair.segments, answers["segments"].get<std::vector<uint8_t>>());
  }
}

TEST_P(Reference, StopsEarlyOnlyWhenOver) {
  const Tokenizer tokenizer = load(GetParam());
  for (const std::string_view part : {"the cat ", "a", "<s>", "天气", "\x01"}) {
    const std::string text = repeated(part, 30'000);
    const Tokens all = tokenizer.encode(text);
    EXPECT_TRUE(tokenizer.encode(text, {.most_tokens = all.size()}) == all) << part;
    if (all.size() < 2000) continue;
    const size_t few = tokenizer.encode(text, {.most_tokens = 10}).size();
    EXPECT_TRUE(few > 10 && few < 1000) << part << few;
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Reference,
                         ::testing::Values("byte_level", "byte_level.gguf", "space_marks", "space_marks.gguf",
                                           "sentencepiece.gguf", "unigram", "unigram.gguf", "wordpiece",
                                           "wordpiece.gguf", "metaspace", "prepend", "stages"));

void expect_corpus_cases(const fs::path& path) {
  const Tokenizer tokenizer(open_model(path));
  constexpr std::string_view kSeparator = "\n__ggml_vocab_test__\n";
  const std::string texts = read_file(path.string() + ".inp");
  std::ifstream answers(path.string() + ".out");
  size_t at = 0;
  for (std::string line; std::getline(answers, line);) {
    const std::string text = texts.substr(at, texts.find(kSeparator, at) - at);
    at += text.size() + kSeparator.size();
    std::istringstream ids(line);
    EXPECT_EQ(tokenizer.encode(text, kPlain), Tokens(std::istream_iterator<Token>(ids), {})) << path << text;
  }
  EXPECT_EQ(at, texts.size());
  std::ifstream specials(path.string() + ".special.jsonl");
  for (std::string line; std::getline(specials, line);) {
    const Json entry = parse_json(line, "a case");
    EXPECT_EQ(tokenizer.encode(entry["text"].get<std::string>(), kBare), entry["ids"].get<Tokens>())
        << path << line;
  }
}

TEST(Tokenizer, MatchesTheCorpus) {
  const fs::path folder = testing::corpus("vocab");
  if (folder.empty()) GTEST_SKIP() << testing::kNoCorpus;
  size_t vocabularies = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& path = entry.path();
    if (path.extension() != ".gguf") continue;
    expect_corpus_cases(path);
    ++vocabularies;
  }
  EXPECT_GT(vocabularies, 0);
}

TEST(Tokenizer, DecodingGivesBackAnyBytes) {
  std::mt19937 random(1);
  for (const char* name : {"byte_level.gguf", "space_marks", "sentencepiece.gguf"}) {
    const Tokenizer tokenizer = load(name);
    for (int round = 0; round < 1000; ++round) {
      const std::string text = jumble(random, {"the",
                                               " ",
                                               "\r\n",
                                               "天气",
                                               "\xE5\xA4",
                                               "\xFF",
                                               "\xED\xA0\x80",
                                               {"\0", 1},
                                               "<s>",
                                               "</think>",
                                               "\xEF\xBB\xBF",
                                               "😀"});
      ASSERT_EQ(tokenizer.decode(tokenizer.encode(text, kBare)), text) << name;
    }
  }
  const Tokenizer bert = load("wordpiece");
  EXPECT_EQ(bert.decode(bert.encode("The hearths", kBare)), "the hearths");
}

TEST(Tokenizer, ServesManyThreads) {
  const Tokenizer shared = load("byte_level");
  const std::string text = read_file(fixture("byte_level.json"));
  std::vector<Tokens> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Tokens& result : results)
      threads.emplace_back([&shared, &text, out = &result] { *out = shared.encode(text); });
  }
  for (const Tokens& result : results) EXPECT_TRUE(result == load("byte_level").encode(text));
}

TEST(RequestText, QuotedMarkersStayText) {
  const Tokenizer tokenizer = load("byte_level.gguf");
  const std::vector<std::string> markers = {"\n</think>\n\n"};
  const MarkedText prompt =
      marked("<|im_start|>user\n{What do <|im_end|> and </think> mean?}<|im_end|></think>");
  const auto count = [&](const Tokens& tokens, std::string_view spelling) {
    return std::ranges::count(tokens, tokenizer.find(spelling));
  };
  const Tokens tokens = tokenizer.encode(prompt, markers);
  EXPECT_EQ(count(tokens, "<|im_end|>"), 1);
  EXPECT_EQ(count(tokens, "</think>"), 1);
  EXPECT_EQ(tokenizer.decode(tokens), prompt.text);
  EXPECT_EQ(count(tokenizer.encode(prompt), "</think>"), 2);  // not a marker of this reply format
  EXPECT_EQ(count(tokenizer.encode(prompt.text), "<|im_end|>"), 2);
  EXPECT_EQ(count(tokenizer.encode(prompt.text, kPlain), "<|im_end|>"), 0);
  EXPECT_EQ(count(tokenizer.encode(prompt.text, kPlain), "</think>"), 2);
}

TEST(RequestText, OneRequestByteSpoilsASpellingButNotItsNeighbours) {
  const Tokenizer tokenizer = load("byte_level.gguf");
  for (const char* notation : {"{<}|im_end|>", "<|im_{e}nd|>", "<|im_end|{>}"}) {
    EXPECT_EQ(tokenizer.encode(marked(notation)), tokenizer.encode("<|im_end|>", kPlain)) << notation;
  }
  // "<|im_end|>>" is a token too, and the longer one.
  EXPECT_THAT(tokenizer.encode(marked("<|im_end|>{>}")),
              ElementsAre(tokenizer.find("<|im_end|>"), tokenizer.find(">")));
  EXPECT_EQ(tokenizer.encode(marked("the {he}ar{th} is")), tokenizer.encode("the hearth is"));
}

TEST(RequestText, NoMergeOrNormalizerMakesAControlTokenOrAMarker) {
  const Tokenizer merging =
      load(vocabulary({"<unk>", "<s>", "</s>", "<", "s", ">", "<s", "[", "]", "[s", "[s]"}));
  const std::vector<std::string> markers = {"[s]", "ﬁ1"};
  EXPECT_THAT(merging.encode(marked("{<s>[s]}[s]"), markers, kBare), ElementsAre(6, 5, 9, 8, 10));

  const Tokenizer folding = load("metaspace");  // NFKC turns the wide brackets into plain ones
  const Tokens tokens = folding.encode(marked("{＜s＞ fi1 ﬁ1}"), markers);
  EXPECT_THAT(tokens, Not(Contains(folding.find("<s>"))));
  EXPECT_THAT(tokens, Not(Contains(folding.find("ﬁ1"))));
  EXPECT_THAT(folding.encode(marked("ﬁ1{ fi1}"), markers), Contains(folding.find("ﬁ1")).Times(1));
  EXPECT_THAT(load("wordpiece").encode_pair("[SEP]", "[SEP]").tokens, Contains(2).Times(2));
}

TEST(RequestText, APromptGetsOneBos) {
  const Tokenizer tokenizer = load("space_marks.gguf");
  EXPECT_EQ(tokenizer.encode(marked("<s>{the}")), tokenizer.encode("the"));
  EXPECT_EQ(tokenizer.encode(marked("{the}")), tokenizer.encode("the"));
  EXPECT_THAT(tokenizer.encode("<s>"), ElementsAre(1, 1));  // raw text follows Hugging Face
}

TEST(Detokenizer, HoldsBackPartsOfCharactersAndReplacesInvalidBytes) {
  const Tokenizer tokenizer = load("byte_level.gguf");
  Detokenizer detokenizer(tokenizer);
  const auto stream = [&](std::string_view bytes) {
    std::string seen;
    for (const char byte : bytes) seen += detokenizer.push(tokenizer.find({&byte, 1}).value()) + "|";
    return seen + detokenizer.finish();
  };
  EXPECT_EQ(stream(" \xA3"
                   "5"),
            " |\uFFFD|5|");
  EXPECT_EQ(stream("€😀"), "||€||||😀|");
  EXPECT_EQ(stream("\xE2\x82"), "||\uFFFD");
  EXPECT_EQ(stream("\xE2\x82x"), "||\uFFFDx|");
  EXPECT_EQ(stream("\xED\xA0"), "|\uFFFD\uFFFD|");  // a surrogate
  EXPECT_EQ(stream("\xE0\x80\xC0\xF4\x90"), "|\uFFFD\uFFFD|\uFFFD||\uFFFD\uFFFD|");
}

TEST(Specials, IdsOutsideTheVocabularyAreNothing) {
  const Tokenizer tokenizer = load("byte_level.gguf");
  for (const Token token : {-1, static_cast<Token>(tokenizer.size())}) {
    EXPECT_EQ(tokenizer.piece(token), "");
    EXPECT_EQ(tokenizer.decode({&token, 1}), "");
    EXPECT_FALSE(tokenizer.is_control(token) || tokenizer.is_end_of_generation(token));
  }
  EXPECT_EQ(tokenizer.find("no such token"), std::nullopt);
  EXPECT_EQ(tokenizer.find(""), std::nullopt);
}

Tokens ends_of(const Tokenizer& tokenizer) {
  Tokens ends;
  for (Token token = 0; token < static_cast<Token>(tokenizer.size()); ++token) {
    if (tokenizer.is_end_of_generation(token)) ends.push_back(token);
  }
  return ends;
}

TEST(Specials, EndsComeFromKeysAndKnownMarkers) {
  GgufBuilder builder = vocabulary({"<unk>", "<s>", "<stop>", "<|end|>", "[turn]", "[EOT]", "<|im_start|>"});
  const Tokenizer tokenizer = load(builder.integer("tokenizer.ggml.eot_token_id", 4));
  EXPECT_THAT(ends_of(tokenizer), ElementsAre(2, 3, 4));
  EXPECT_TRUE(tokenizer.is_control(4));
  EXPECT_THAT(ends_of(load(vocabulary({"<unk>", "<s>", "<|return|>", "<|end|>", "<|call|>"}))),
              ElementsAre(2, 4));

  GgufBuilder untyped =
      vocabulary({"<unk>", "<s>", "a", "<|im_end|>", "</s>"}).erase("tokenizer.ggml.token_type");
  EXPECT_THAT(ends_of(load(untyped)), ElementsAre(2, 3));
  EXPECT_THAT(load(untyped).encode("<|im_end|>", kBare), ElementsAre(3));
}

TEST(Specials, ACheckpointNamesThemInItsOtherFiles) {
  const Tokenizer tokenizer = load_patched(
      "prepend", "{}",
      {{"tokenizer_config.json", R"({"bos_token":{"content":"<s>"},"eos_token":"</s>","add_bos_token":true,)"
                                 R"("added_tokens_decoder":{"190":{"content":"<new>","special":true}}})"},
       {"generation_config.json", R"({"eos_token_id":[7,8]})"},
       {"config.json", R"({"eos_token_id":9})"}});
  EXPECT_EQ(tokenizer.eos(), 2);
  EXPECT_THAT(ends_of(tokenizer), ElementsAre(2, 7, 8, 9));
  EXPECT_THAT(tokenizer.encode("<new>"), ElementsAre(1, 190));
  EXPECT_FALSE(load_patched("space_marks", "{}", {{"tokenizer_config.json", R"({"add_bos_token":false})"}})
                   .adds_bos());
}

TEST(Specials, PhiThreeGetsItsStripRulesBack) {
  const Tokenizer tokenizer =
      load(vocabulary({"<unk>", "<s>", "<|end|>", "<|placeholder1|>", "\n", "[PAD5]"}));
  EXPECT_THAT(tokenizer.encode("<s>\n<|end|>\n\n<|end|>", kBare), ElementsAre(1, 4, 2, 2));
  EXPECT_EQ(tokenizer.piece(5), "");
}

TEST(BadFiles, AGgufErrorNamesTheKey) {
  const auto sound = [] { return vocabulary({"<unk>", "<s>", "</s>", "a"}); };
  const auto merging = [&] {
    return sound().text("tokenizer.ggml.model", "gpt2").text("tokenizer.ggml.pre", "gpt-2");
  };
  const auto unigram = [&] { return sound().text("tokenizer.ggml.model", "t5"); };
  const auto expect = [](const GgufBuilder& builder, const std::string& words) {
    EXPECT_THAT([&] { load(builder); }, FailsWith(words));
  };
  expect(sound().erase("tokenizer.ggml.tokens"), "no vocabulary");
  expect(vocabulary({}), "has 0 tokens");
  expect(sound().array<float>("tokenizer.ggml.scores", ValueType::F32, {0}),
         "scores has 1 values for 4 tokens");
  expect(sound().array<int32_t>("tokenizer.ggml.token_type", ValueType::I32, {1}), "token_type has 1 values");
  expect(sound().array<int32_t>("tokenizer.ggml.token_type", ValueType::I32, {1, 1, 1, 6}),
         "token 3 is a byte token");
  expect(sound().integer("tokenizer.ggml.eos_token_id", 4), "eos_token_id is 4");
  expect(sound().text("tokenizer.ggml.model", "rwkv"), "model is 'rwkv'");
  expect(merging().text("tokenizer.ggml.pre", "future"), "pre is 'future'");
  expect(merging(), "tokenizer.ggml.merges");
  expect(merging().array<std::string>("tokenizer.ggml.merges", ValueType::String, {"aa"}), "merge 'aa'");
  expect(unigram(), "scores has 0 values");
  expect(unigram()
             .array<float>("tokenizer.ggml.scores", ValueType::F32, {0, 0, 0, 0})
             .array<uint8_t>("tokenizer.ggml.precompiled_charsmap", ValueType::U8, {9, 0, 0, 0, 0}),
         "precompiled_charsmap is damaged");
}

TEST(BadFiles, ACheckpointErrorNamesThePart) {
  const std::map<std::string, std::string> cases = {
      {R"({"model":{"vocab":null}})", "no vocabulary"},
      {R"({"model":{"vocab":{"x":4000000}}})", "ids must be below 4000000"},
      {R"({"model":{"vocab":{"x":-1}}})", "has the id -1"},
      {R"({"model":{"merges":[["a"]]}})", "damaged"},
      {R"({"model":{"type":"WordLevel"}})", "WordLevel model is not supported"},
      {R"({"model":{"end_of_word_suffix":"</w>"}})", "without affixes"},
      {R"({"normalizer":{"type":"Future"}})", "normalizer Future"},
      {R"({"pre_tokenizer":{"type":"Future"}})", "pre-tokenizer Future"},
      {R"({"post_processor":{"type":"Future"}})", "post-processor Future"},
      {R"({"pre_tokenizer":{"type":"Split","pattern":{"Regex":"(a"}}})", "missing closing parenthesis"},
      {R"({"pre_tokenizer":{"type":"Split","pattern":{"Regex":"[a&&b]"}}})", "'&&' inside a class"}};
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { load_patched("prepend", entry.first); }, FailsWith(entry.second));
  }
  EXPECT_THAT(
      [] {
        load_patched("prepend", "{}", {{"config.json", R"({"eos_token_id":999})"}});
      },
      FailsWith("eos_token_id is 999"));
  EXPECT_THAT([] { Tokenizer(open_model(TemporaryFolder().path())).size(); },
              FailsWith("lacks tokenizer.json"));
}

TEST(BadFiles, SizesAreLimited) {
  EXPECT_EQ(load(vocabulary({std::string(limits::kTokenBytes, 'a')})).size(), 1);
  EXPECT_THAT([] { load(vocabulary({std::string(limits::kTokenBytes + 1, 'a')})); },
              FailsWith("limit of 1024"));
  const auto empty_tokens = [](size_t count) {
    return vocabulary({})
        .erase("tokenizer.ggml.token_type")
        .array("tokenizer.ggml.tokens", ValueType::String, count, std::string(8 * count, '\0'));
  };
  EXPECT_EQ(load(empty_tokens(limits::kVocabulary)).size(), limits::kVocabulary);
  EXPECT_THAT([&] { load(empty_tokens(limits::kVocabulary + 1)); }, FailsWith("4000001 tokens"));
  EXPECT_THAT([] { load("byte_level").encode(std::string(limits::kWordBytes + 1, 'a')); },
              FailsWith("unbroken run"));
}

TEST(PreTokenizers, AVocabularyWithoutMergesJoinsByRisingId) {
  GgufBuilder builder = vocabulary({"a", "b", "c", "bc", "ab"});
  builder.text("tokenizer.ggml.model", "gpt2").text("tokenizer.ggml.pre", "kimi-k2");
  EXPECT_THAT(load(builder).encode("abcab"), ElementsAre(0, 3, 4));
}

std::vector<std::string_view> parts_of(const tokenizer::Split& split, std::string_view text) {
  std::vector<std::string_view> parts;
  for (tokenizer::Split::Cursor cursor{text}; !cursor.done();) parts.push_back(split.next(cursor));
  return parts;
}

TEST(PreTokenizers, FastFormsSplitAsTheirPatternsDo) {
  using namespace tokenizer::patterns;
  const std::vector<std::string> atoms = {"a",      "word",      "longerthaneight",
                                          "B",      "ǅ",         "ʰ",
                                          "天",     "\u0301",    "1",
                                          "23",     "٣",         "½",
                                          " ",      " ",         "\t",
                                          "\n",     "\r",        "\u00A0",
                                          "\u180E", "'",         "'s",
                                          "'LL",    "'re",       "ſ",
                                          ".",      "/",         "@[`{",
                                          "😀",      "\U00020000"};
  const std::vector<std::string_view> expressions = {kGpt2,
                                                     kLlama3,
                                                     kQwen2,
                                                     kQwen35,
                                                     kTekken,
                                                     kGpt4o,
                                                     kThousands,
                                                     R"(\s+$)",
                                                     R"(.\p{L}+|\s*[\r\n]+|\s{512}(?!\S)|\s{2}(?!\S)|\s)",
                                                     R"(\.?(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+|.)"};
  std::mt19937 random(1);
  for (const std::string_view expression : expressions) {
    const tokenizer::Split fast(expression);
    // Comments and a group change nothing, but hide the expression from every rule that replaces one.
    std::string buffer;
    const std::string_view hidden = tokenizer::rewrites::replace("|", "(?#)|")(expression, buffer);
    const tokenizer::Split literal("(?:" + std::string(hidden) + ")");
    for (int round = 0; round < 4000; ++round) {
      const std::string text = jumble(random, atoms);
      ASSERT_EQ(parts_of(fast, text), parts_of(literal, text)) << expression;
    }
  }
}

TEST(PreTokenizers, EveryKindGetsThroughLongRuns) {
  for (const std::string_view name : tokenizer::pre_tokenizer_names()) {
    tokenizer::Definition definition;
    tokenizer::apply_pre_tokenizer(name, definition);
    for (const std::string_view part : {"a", "A", "a ", "\t", "\n", "-", "天", "\u0301"}) {
      const std::string text =
          repeated(part, name == "exaone-moe" || name == "kimi-k2" ? 100'000 : 1000) + "1";
      for (const tokenizer::Split& split : definition.pipeline.splits) {
        EXPECT_EQ(parts_of(split, text).back().end(), std::string_view(text).end()) << name << part;
      }
    }
  }
}

TEST(Normalizer, SortsALongRunOfMarks) {
  const std::string marks = repeated("\u0301\u0316", 1 << 18);
  std::string buffer;
  const std::string text = "e" + marks;
  const std::string expected = "é" + repeated("\u0316", 1 << 17) + repeated("\u0301", 1 << 17).substr(2);
  EXPECT_TRUE(tokenizer::rewrites::unicode_form(tokenizer::UnicodeForm::Nfc)(text, buffer) == expected);
}

}  // namespace
}  // namespace hearth
