#include "hub/selection.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

namespace hearth::hub {
namespace {

using Paths = std::vector<std::string>;

constexpr std::array kSideFileWords = {"mmproj", "imatrix", "mtp-", "eagle3-", "dflash-", "dspark-"};
constexpr std::array kCheckpointSettings = {
    "config.json",         "generation_config.json",  "tokenizer.json",    "tokenizer_config.json",
    "chat_template.jinja", "special_tokens_map.json", "added_tokens.json", "chat_template.json",
    "modules.json",        "1_Pooling/config.json"};
constexpr std::string_view kShardSuffix = "-00000-of-00000.gguf";  // 0 stands for any digit
constexpr size_t kShardNumberEnd = 6;

std::string lower(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

bool has(const Paths& paths, std::string_view path) { return std::ranges::find(paths, path) != paths.end(); }

// The path with a shard's number set to 1, which all shards of a model have in common.
std::string first_shard(std::string path) {
  if (path.size() < kShardSuffix.size()) return path;
  const size_t start = path.size() - kShardSuffix.size();
  const auto fits = [](char form, char letter) {
    return form == '0' ? letter >= '0' && letter <= '9' : form == letter;
  };
  if (std::ranges::equal(kShardSuffix, path.substr(start), fits))
    path.replace(start, kShardNumberEnd, "-00001");
  return path;
}

enum class Match { None, InLongerTag, Whole };

// "Q4_K_M" is whole in "x-Q4_K_M.gguf" and part of a longer tag in "x-UD-Q4_K_M.gguf". "F16" is not in
// "BF16".
Match match_tag(const std::string& path, const std::string& tag) {
  const std::string text = "/" + lower(path);
  Match best = Match::None;
  for (size_t at = text.find(tag, 1); at != std::string::npos; at = text.find(tag, at + 1)) {
    const std::string_view before = std::string_view(text).substr(0, at);
    const std::string_view after = std::string_view(text).substr(at + tag.size());
    if (before.find_last_of("-._/") != at - 1 || after.find_first_of("-./") != 0) continue;
    if (before.ends_with("ud-")) {
      best = Match::InLongerTag;
    } else {
      return Match::Whole;
    }
  }
  return best;
}

Selection select_gguf(const Paths& paths, const Wanted& wanted) {
  const auto with_shards = [&](const std::string& model, bool is_first_choice) {
    Selection selection{.files = {}, .is_first_choice = is_first_choice};
    for (const std::string& path : paths) {
      if (first_shard(path) == model) selection.files.push_back(path);
    }
    return selection;
  };
  if (!wanted.file.empty()) return with_shards(first_shard(wanted.file), true);

  const Paths models = gguf_models(paths);
  const Paths tags = wanted.tag.empty() ? Paths{"q4_k_m", "q8_0"} : Paths{lower(wanted.tag)};
  for (const std::string& tag : tags) {
    for (const Match match : {Match::Whole, Match::InLongerTag}) {
      for (const std::string& model : models) {
        if (match_tag(model, tag) == match)
          return with_shards(model, tag == tags[0] && match == Match::Whole);
      }
    }
  }
  return wanted.tag.empty() && !models.empty() ? with_shards(models[0], false) : Selection{};
}

// The index comes last, so that a folder which has it has all the shards.
Paths checkpoint_weights(const Paths& paths) {
  const std::string single = "model.safetensors";
  const std::string index = single + ".index.json";
  if (has(paths, single)) return {single};
  if (!has(paths, index)) return {};
  Paths weights;
  for (const std::string& path : paths) {
    const bool in_root = path.find('/') == std::string::npos;
    // Mistral's repositories hold the weights a second time, under this name.
    if (in_root && path.ends_with(".safetensors") && !path.starts_with("consolidated"))
      weights.push_back(path);
  }
  weights.push_back(index);
  return weights;
}

Selection select_checkpoint(const Paths& paths, const Wanted& wanted) {
  const Paths weights = wanted.weights ? checkpoint_weights(paths) : Paths{};
  if (wanted.weights ? weights.empty() || !has(paths, "config.json") : !has(paths, "tokenizer.json"))
    return {};

  Selection selection{.files = {}, .is_checkpoint = true};
  for (const std::string& path : paths) {
    const bool is_setting = std::ranges::find(kCheckpointSettings, path) != kCheckpointSettings.end();
    if (is_setting || path.starts_with("additional_chat_templates/")) selection.files.push_back(path);
  }
  selection.files.insert(selection.files.end(), weights.begin(), weights.end());
  selection.is_first_choice = has(paths, "tokenizer.json") && has(paths, "tokenizer_config.json");
  return selection;
}

}  // namespace

Paths gguf_models(Paths paths) {
  std::erase_if(paths, [](const std::string& path) {
    // Only in lower case, as converters write them: a main model may be called "x-MTP-Q8_0.gguf".
    const std::string name = std::filesystem::path(path).filename().string();
    const auto in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
    return !name.ends_with(".gguf") || std::ranges::any_of(kSideFileWords, in_name) ||
           first_shard(path) != path;
  });
  std::ranges::sort(paths);
  return paths;
}

Selection select_files(Paths paths, const Wanted& wanted) {
  std::ranges::sort(paths);
  Selection gguf = select_gguf(paths, wanted);
  return !gguf.files.empty() || !wanted.file.empty() ? gguf : select_checkpoint(paths, wanted);
}

bool is_safe_path(std::string_view path) {
  const std::string parts = "/" + std::string(path) + "/";
  const auto is_odd = [](unsigned char letter) { return letter < ' ' || letter == '\\'; };
  const auto holds = [&](const char* part) { return parts.find(part) != std::string::npos; };
  return std::ranges::none_of(path, is_odd) && !holds("//") && !holds("/./") && !holds("/../");
}

}  // namespace hearth::hub
