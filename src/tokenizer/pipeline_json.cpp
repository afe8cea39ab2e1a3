#include "tokenizer/pipeline_json.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace hearth::tokenizer {
namespace {

using Mode = Split::Mode;
using Prefix = Pipeline::Prefix;

std::string decode_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  size_t bits = 0;
  size_t count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) fail("its precompiled_charsmap is not base64");
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

// Text and tokens both have plain spaces here, wherever the file has U+2581.
Rewrite unmark_spaces(Definition& definition) {
  definition.spelling = Spelling::SpaceMarks;
  return rewrites::replace(std::string(kSpaceMark), " ");
}

void add_replacement(const Json& stage, Definition& definition) {
  Normalizer& normalizer = definition.pipeline.normalizer;
  const Json& pattern = stage.at("pattern");
  const auto to = stage.at("content").get<std::string>();
  if (pattern.contains("Regex")) {
    normalizer.push_back(rewrites::replace(Pattern(pattern["Regex"].get<std::string>()), to));
  } else if (pattern.at("String") == " " && to == kSpaceMark) {
    normalizer.push_back(unmark_spaces(definition));
  } else {
    normalizer.push_back(rewrites::replace(pattern["String"].get<std::string>(), to));
  }
}

void add_normalizer(const Json& stage, Definition& definition) {
  using enum UnicodeForm;
  const std::map<std::string, UnicodeForm> forms = {
      {"NFC", Nfc}, {"NFD", Nfd}, {"NFKC", Nfkc}, {"NFKD", Nfkd}};
  Normalizer& normalizer = definition.pipeline.normalizer;
  const auto type = stage.at("type").get<std::string>();
  if (forms.contains(type)) {
    normalizer.push_back(rewrites::unicode_form(forms.at(type)));
  } else if (type == "Lowercase") {
    normalizer.push_back(rewrites::lowercase());
  } else if (type == "StripAccents") {
    normalizer.push_back(rewrites::drop_marks());
  } else if (type == "Strip") {
    normalizer.push_back(rewrites::trim(stage.value("strip_left", true), stage.value("strip_right", true)));
  } else if (type == "Replace") {
    add_replacement(stage, definition);
  } else if (type == "Prepend") {
    const auto prefix = stage.at("prepend").get<std::string>();
    definition.adds_space_prefix = prefix == kSpaceMark || prefix == " ";
    normalizer.push_back(rewrites::prepend(definition.adds_space_prefix ? " " : prefix));
  } else if (type == "Precompiled") {
    const Json& table = member(stage, "precompiled_charsmap");
    const std::string bytes = table.is_null() ? "" : decode_base64(table.get<std::string>());
    if (!bytes.empty()) normalizer.push_back(rewrites::character_map(bytes));
  } else if (type == "BertNormalizer") {
    const bool lowercase = stage.value("lowercase", true);
    const Json& strips = member(stage, "strip_accents");
    add_bert_rewrites(normalizer, {stage.value("clean_text", true), stage.value("handle_chinese_chars", true),
                                   strips.is_null() ? lowercase : strips.get<bool>(), lowercase});
  } else {
    fail("its normalizer {:.50} is not supported", type);
  }
}

Split make_split(const std::string& expression, const Json& stage) {
  const std::string behavior = stage.value("behavior", "Isolated");
  const bool inverted = stage.value("invert", false);
  if (behavior == "Isolated") return Split(expression);
  if (behavior == "Removed") return Split(expression, inverted ? Mode::DropGaps : Mode::DropMatches);
  if (behavior == "Contiguous") return Split("(?:" + expression + ")++");
  if (behavior == "MergedWithPrevious")
    return Split(expression, inverted ? Mode::JoinNext : Mode::JoinPrevious);
  if (behavior == "MergedWithNext") return Split(expression, inverted ? Mode::JoinPrevious : Mode::JoinNext);
  fail("its split behavior {:.50} is not supported", behavior);
}

void set_prefix(Prefix prefix, Definition& definition) {
  if (prefix == Prefix::Never) return;
  if (!definition.pipeline.splits.empty()) fail("adding a space to each word after a split is not supported");
  definition.pipeline.prefix = prefix;
  definition.adds_space_prefix = true;
}

void add_metaspace(const Json& stage, bool after_white_space_split, Definition& definition) {
  Pipeline& pipeline = definition.pipeline;
  if (stage.at("replacement").get<std::string>() != kSpaceMark) fail("its Metaspace must use U+2581");
  const std::string scheme = stage.value("prepend_scheme", "always");
  Prefix prefix = scheme == "first" ? Prefix::First : Prefix::Always;
  if (scheme == "never" || !stage.value("add_prefix_space", true)) prefix = Prefix::Never;
  const bool spaces_words =
      after_white_space_split && pipeline.splits.size() == 1 && prefix == Prefix::Always;
  if (spaces_words) {
    pipeline.splits.clear();
    pipeline.spacing.push_back(rewrites::space_each_word());
  }
  pipeline.spacing.push_back(unmark_spaces(definition));
  set_prefix(prefix, definition);
  if (spaces_words || stage.value("split", true)) pipeline.splits.emplace_back(" ", Mode::JoinNext);
}

void add_pre_tokenizer(const Json& stage, const Json& previous_type, Definition& definition) {
  std::vector<Split>& splits = definition.pipeline.splits;
  const auto type = stage.at("type").get<std::string>();
  if (type == "ByteLevel") {
    definition.spelling = Spelling::ByteLevel;
    set_prefix(stage.value("add_prefix_space", true) ? Prefix::Always : Prefix::Never, definition);
    if (stage.value("use_regex", true)) splits.emplace_back(patterns::kGpt2);
  } else if (type == "Metaspace") {
    add_metaspace(stage, previous_type == "WhitespaceSplit", definition);
  } else if (type == "Split") {
    const Json& pattern = stage.at("pattern");
    if (pattern.contains("Regex")) {
      splits.push_back(make_split(pattern["Regex"].get<std::string>(), stage));
    } else if (const auto text = pattern.at("String").get<std::string>();
               definition.spelling != Spelling::SpaceMarks || text != " ") {  // those are all marks by now
      const bool is_space = definition.spelling == Spelling::SpaceMarks && text == kSpaceMark;
      splits.push_back(make_split(is_space ? " " : Pattern::quote(text), stage));
    }
  } else if (type == "Digits") {
    splits.emplace_back(stage.value("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)");
  } else if (type == "Punctuation") {
    splits.push_back(make_split(std::string(patterns::kPunctuation), stage));
  } else if (type == "BertPreTokenizer") {
    splits.emplace_back(patterns::kBertWords, Mode::DropGaps);
  } else if (type == "WhitespaceSplit") {
    splits.emplace_back(R"(\S+)", Mode::DropGaps);
  } else if (type == "Whitespace") {
    constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";
    splits.emplace_back(fmt::format(R"([{0}]+|[^{0}\s]+)", kWord), Mode::DropGaps);
  } else {
    fail("its pre-tokenizer {:.50} is not supported", type);
  }
}

}  // namespace

const Json& member(const Json& object, const char* name) {
  static const Json null;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

std::vector<const Json*> stages(const Json& stage) {
  std::vector<const Json*> flat;
  for (std::vector<const Json*> pending = {&stage}; !pending.empty();) {
    const Json& next = *pending.back();
    pending.pop_back();
    if (member(next, "type") != "Sequence") {
      if (!next.is_null()) flat.push_back(&next);
      continue;
    }
    for (const char* name : {"normalizers", "pretokenizers", "processors"}) {
      const Json& list = member(next, name);
      for (size_t i = list.size(); i-- > 0;) pending.push_back(&list.at(i));
    }
  }
  return flat;
}

void read_pipeline(const Json& file, Definition& definition) {
  for (const Json* stage : stages(member(file, "normalizer"))) add_normalizer(*stage, definition);
  Json previous_type;
  for (const Json* stage : stages(member(file, "pre_tokenizer"))) {
    add_pre_tokenizer(*stage, previous_type, definition);
    previous_type = stage->at("type");
  }
}

}  // namespace hearth::tokenizer
