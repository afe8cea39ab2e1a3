// What each value of tokenizer.ggml.pre stands for. The names are llama.cpp's, and the patterns are those
// that the models' publishers give in their own tokenizer files.

#include <algorithm>
#include <string>

#include "base/error.h"
#include "tokenizer/definition.h"

namespace hearth::tokenizer {
namespace {

using patterns::kGpt2;
using patterns::kGpt4o;
using patterns::kLlama3;
using patterns::kQwen2;

constexpr std::string_view kDigit = R"(\p{N})";
constexpr std::string_view kDigits = R"(\p{N}+)";
constexpr std::string_view kThreeDigits = R"(\p{N}{1,3})";
constexpr std::string_view kBloom = R"( ?[^(\s|.,!?\x{2026}\x{3002}\x{FF0C}\x{3001}\x{964}\x{6D4}\x{60C})]+)";
constexpr std::string_view kDeepSeekScripts = R"([\x{4E00}-\x{9FA5}\x{800}-\x{4E00}\x{AC00}-\x{D7FF}]+)";
constexpr std::string_view kDeepSeekSymbols =
    R"(\s?[!-/:-~\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}\x{2018}-\x{201F}\x{3000}-\x{3002}]+)";
constexpr std::string_view kDeepSeekLetters =
    R"(\s?[A-Za-z\x{B5}\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1BA}\x{1BC}-\x{1BF}\x{1C4}-\x{293})"
    R"(\x{295}-\x{2AF}\x{370}-\x{373}\x{376}\x{377}\x{37B}-\x{37D}\x{37F}\x{386}\x{388}-\x{38A}\x{38C})"
    R"(\x{38E}-\x{3A1}\x{3A3}-\x{3F5}\x{3F7}-\x{481}\x{48A}-\x{52F}\x{531}-\x{556}\x{10A0}-\x{10C5})"
    R"(\x{13A0}-\x{13F5}\x{13F8}-\x{13FD}\x{1C90}-\x{1CBA}\x{1CBD}-\x{1CBF}\x{1D00}-\x{1D2B})"
    R"(\x{1D6B}-\x{1D77}\x{1D79}-\x{1D9A}\x{1E00}-\x{1F15}\x{1F18}-\x{1F1D}\x{1F20}-\x{1F45})"
    R"(\x{1F48}-\x{1F4D}\x{1F50}-\x{1F57}\x{1F59}\x{1F5B}\x{1F5D}\x{1F5F}-\x{1F7D}\x{1F80}-\x{1FB4})"
    R"(\x{1FB6}-\x{1FBC}\x{1FBE}\x{1FC2}-\x{1FC4}\x{1FC6}-\x{1FCC}\x{1FD0}-\x{1FD3}\x{1FD6}-\x{1FDB})"
    R"(\x{1FE0}-\x{1FEC}\x{1FF2}-\x{1FF4}\x{1FF6}-\x{1FFC}\x{2102}\x{2107}\x{210A}-\x{2113}\x{2115})"
    R"(\x{2119}-\x{211D}\x{2124}\x{2126}\x{2128}\x{212A}-\x{212D}\x{212F}-\x{2134}\x{2139})"
    R"(\x{213C}-\x{213F}\x{2145}-\x{2149}\x{214E}\x{2183}\x{2184}\x{2C00}-\x{2C7B}\x{2C7E}-\x{2CE4})"
    R"(\x{2CEB}-\x{2CEE}\x{2CF2}\x{2CF3}\x{A640}-\x{A66D}\x{A680}-\x{A69B}\x{A722}-\x{A76F})"
    R"(\x{A771}-\x{A787}\x{A78B}-\x{A78E}\x{AB70}-\x{ABBF}\x{FB00}-\x{FB06}\x{FB13}-\x{FB17})"
    R"(\x{FF21}-\x{FF3A}\x{FF41}-\x{FF5A}\x{10400}-\x{1044F}\x{104B0}-\x{104D3}\x{104D8}-\x{104FB})"
    R"(\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}]+)";
constexpr std::string_view kDeepSeek3Scripts = R"([\x{4E00}-\x{9FA5}\x{3040}-\x{309F}\x{30A0}-\x{30FF}]+)";
constexpr std::string_view kDeepSeek3 =
    R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kYoutuScripts =
    R"([\x{AC00}-\x{D7A3}\x{3131}-\x{318E}]+|[\x{FF01}\x{2026}\x{201C}\x{201D}\x{2018}\x{2019}\x{2014})"
    R"(\x{FF1A}\x{FF1B}\x{FF0C}\x{3001}-\x{303F}\x{FE30}-\x{FE4F}]+|[\x{3105}-\x{312F}]+|[)"
    R"(\x{4E00}-\x{9FA5}\x{3040}-\x{309F}\x{30A0}-\x{30FF}]+)";
constexpr std::string_view kAfmoeScripts =
    R"([\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{8C48}-\x{FAFF}\x{3040}-\x{309F}\x{30A0}-\x{30FF})"
    R"(\x{FF65}-\x{FF9F}\x{2F00}-\x{2FDF}\x{E40}-\x{E7F}\x{E80}-\x{EFF}\x{1780}-\x{17FF}\x{1000}-\x{109F})"
    R"(\x{AA60}-\x{AA7F}\x{A9E0}-\x{A9FF}\x{AC00}-\x{D7AF}\x{1100}-\x{11FF}]+)";

enum Habit : uint8_t {
  kNfc = 1,
  kWholeWords = 2,
  kAddsBos = 4,
  kSpaceMarks = 8,     // merges run over characters, as in SentencePiece
  kGroupsDigits = 16,  // before all else, numbers are cut into threes from the right
  kOnlyMatches = 32,   // plain characters, and what the pattern skips is dropped
};

struct Family {
  std::vector<std::string_view> names;
  std::vector<std::string> splits;
  unsigned habits = 0;
};

// Many patterns differ from a common one in a single part.
std::string varied(std::string_view pattern, std::string_view from, std::string_view to) {
  std::string buffer;
  return std::string(rewrites::replace(std::string(from), std::string(to))(pattern, buffer));
}

std::vector<std::string> list(std::initializer_list<std::string_view> items) {
  return {items.begin(), items.end()};
}

std::vector<Family> families() {
  const std::string jais2 = varied(kLlama3, R"(\s+(?!\S)|\s+)",
                                   R"(\s{512}(?!\S)|\s{256}(?!\S)|\s{128}(?!\S)|\s{64}(?!\S)|\s{32}(?!\S))"
                                   R"(|\s{16}(?!\S)|\s{8}(?!\S)|\s{4}(?!\S)|\s{1,2}(?!\S)|\s{1})");
  const std::string exaone = varied(varied(kQwen2, R"(\p{L}+)", R"((?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+)"),
                                    R"([\r\n]*)", R"([\r\n/]?)");
  const std::string kimi =
      R"(\p{sc:Han}+|)" +
      varied(varied(varied(kGpt4o, R"([\r\n/])", R"([\r\n])"), R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])",
                    R"([^\p{Ll}\p{sc:Han}\p{N}\p{P}\p{S}\p{Z}\p{C}])"),
             R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])", R"([^\p{Lu}\p{Lt}\p{sc:Han}\p{N}\p{P}\p{S}\p{Z}\p{C}])");
  return {
      {{"default"}, list({R"([\p{P}$+<=>^~|]+)", kGpt2, kDigits, "[0-9]{3}"})},
      {{"gpt-2", "phi-2", "jina-es", "jina-de", "jina-v1-en", "jina-v2-es", "jina-v2-de", "jina-v2-code",
        "roberta-bpe", "gigachat", "a.x-4.0", "mellum", "exaone4", "jais", "trillion", "granite-docling"},
       list({kGpt2})},
      {{"mpt", "olmo", "modern-bert"}, list({kGpt2}), kNfc},
      {{"starcoder", "refact", "smollm", "codeshell", "exaone", "minerva-7b", "mellum2"},
       list({kDigit, kGpt2})},
      {{"command-r"}, list({kDigit, kGpt2}), kNfc},
      {{"falcon"}, list({std::string(patterns::kPunctuation) + "+", kGpt2, "[0-9]{3}"})},
      {{"chameleon"},
       list({"<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", R"([\t\n]|    |  )", kDigit, patterns::kPunctuation,
             kGpt2}),
       kAddsBos},
      {{"llama3", "llama-v3", "llama-bpe", "falcon3", "falcon-h1", "pixtral", "midm-2.0", "lfm2",
        "jina-v5-nano"},
       list({kLlama3}),
       kWholeWords | kAddsBos},
      {{"dbrx", "smaug-bpe", "glm4", "chatglm-bpe"}, list({kLlama3})},
      {{"jais-2"}, {jais2}},
      {{"minicpm5"}, list({kThreeDigits, kLlama3}), kWholeWords},
      {{"qwen2", "deepseek-r1-qwen", "f2llmv2"}, list({kQwen2}), kNfc},
      {{"stablelm2", "kormo", "megrez", "hunyuan", "solar-open", "grok-2", "bailingmoe", "bailingmoe2",
        "llada-moe"},
       list({kQwen2})},
      {{"qwen35"}, list({patterns::kQwen35}), kNfc},
      {{"seed-coder"}, {varied(kQwen2, R"(]+[\r\n]*)", "]+")}},
      {{"laguna"}, list({R"(\n+)", kQwen2})},
      {{"exaone-moe"}, {exaone}},
      {{"tekken"}, list({patterns::kTekken}), kWholeWords | kAddsBos},
      {{"gpt-4o", "llama4", "kanana2", "talkie", "minimax-m2"}, list({kGpt4o})},
      {{"granite-embed-multi-97m"}, list({kGpt4o}), kWholeWords},
      {{"tiny_aya", "cohere2moe"}, list({patterns::kThousands, kGpt4o})},
      {{"youtu"}, list({kYoutuScripts, varied(kGpt4o, kThreeDigits, kDigit)}), kWholeWords},
      {{"kimi-k2"}, {kimi}, kWholeWords},
      {{"deepseek-llm"},
       list({R"([\r\n])", kDeepSeekLetters, kDeepSeekSymbols, R"(\s+$)", kDeepSeekScripts, kDigits})},
      {{"deepseek-coder"}, list({R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", kDeepSeekScripts, kDigit})},
      {{"deepseek-v3", "hunyuan-dense", "joyai-llm"}, list({kThreeDigits, kDeepSeek3Scripts, kDeepSeek3})},
      {{"afmoe"}, list({kAfmoeScripts, kDeepSeek3}), kGroupsDigits},
      {{"superbpe"}, {}, kGroupsDigits},
      {{"bloom", "poro-chat", "gpt3-finnish"}, list({kBloom})},
      {{"viking"}, list({kBloom, kDigit})},
      {{"gemma4", "granite-embed-multi-311m"}, {}, kSpaceMarks | kAddsBos},
      {{"sarvam-moe"}, {}, kSpaceMarks},
      {{"whitespace"}, list({R"(\S+)"}), kOnlyMatches},
  };
}

}  // namespace

std::vector<std::string_view> pre_tokenizer_names() {
  std::vector<std::string_view> names;
  for (const Family& family : families()) names.insert(names.end(), family.names.begin(), family.names.end());
  return names;
}

bool apply_pre_tokenizer(std::string_view name, Definition& definition) {
  const std::vector<Family> all = families();
  const auto family = std::ranges::find_if(
      all, [&](const Family& each) { return std::ranges::count(each.names, name) != 0; });
  if (family == all.end()) {
    fail(
        "tokenizer.ggml.pre is '{:.100}', a pre-tokenizer that this version does not know; update hearth, or "
        "load the model's Hugging Face folder",
        name);
  }
  const auto has = [&](Habit habit) { return (family->habits & habit) != 0; };
  Pipeline& pipeline = definition.pipeline;
  definition.spelling = has(kOnlyMatches) ? Spelling::Plain : Spelling::ByteLevel;
  definition.prefers_whole_words = has(kWholeWords);
  if (has(kSpaceMarks)) definition.spelling = Spelling::SpaceMarks;
  if (has(kNfc)) pipeline.normalizer.push_back(rewrites::unicode_form(UnicodeForm::Nfc));
  if (has(kGroupsDigits)) pipeline.splits.emplace_back(kDigits, Split::Mode::ThreesFromRight);
  for (const std::string& split : family->splits) {
    pipeline.splits.emplace_back(split, has(kOnlyMatches) ? Split::Mode::DropGaps : Split::Mode::Isolate);
  }
  return has(kAddsBos);
}

}  // namespace hearth::tokenizer
