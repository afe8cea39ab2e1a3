#include "server/raw_prompt.h"

#include <optional>

namespace hearth::server {
namespace {

// The token that a GGUF names under one of `keys`, or else the first of the spellings that model families
// use.
std::optional<Token> find_marker(const Service& service, std::initializer_list<const char*> keys,
                                 std::initializer_list<const char*> spellings) {
  for (const char* key : keys) {
    const int64_t id = service.files().metadata.integer(fmt::format("tokenizer.ggml.{}_token_id", key), -1);
    if (id >= 0 && static_cast<size_t>(id) < service.tokenizer().size()) return id;
  }
  for (const char* spelling : spellings) {
    if (const std::optional<Token> token = service.tokenizer().find(spelling)) return token;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Field> split_prompts(const Field& prompt, size_t most) {
  if (!prompt.required().is_list() || prompt.has_numbers()) return {prompt};
  std::vector<Field> prompts = prompt.items(most);
  if (prompts.empty()) prompt.reject("must not be empty");
  return prompts;
}

std::vector<Token> read_tokens(const Field& prompt, const Tokenizer& tokenizer,
                               const EncodeOptions& options) {
  if (!prompt.is_list()) return tokenizer.encode(prompt.text(), options);
  std::vector<Token> tokens;
  EncodeOptions each = options;
  for (const Field& item : prompt.items()) {
    if (item.is_text()) {
      const std::vector<Token> more = tokenizer.encode(item.text(), each);
      tokens.insert(tokens.end(), more.begin(), more.end());
    } else {
      tokens.push_back(item.token(tokenizer.size()));
    }
    each.add_special = false;
  }
  return tokens;
}

// The layout is that of the Qwen2.5-Coder report (arXiv 2409.12186), which StarCoder 2 shares.
std::vector<Token> infill_prompt(const Gap& gap, const Service& service) {
  const auto prefix = find_marker(service, {"fim_pre", "prefix"},
                                  {"<|fim_prefix|>", "<fim_prefix>", "<｜fim▁begin｜>", " <PRE>"});
  const auto suffix = find_marker(service, {"fim_suf", "suffix"},
                                  {"<|fim_suffix|>", "<fim_suffix>", "<｜fim▁hole｜>", " <SUF>"});
  const auto middle = find_marker(service, {"fim_mid", "middle"},
                                  {"<|fim_middle|>", "<fim_middle>", "<｜fim▁end｜>", " <MID>"});
  const auto repository = find_marker(service, {"fim_rep"}, {"<|repo_name|>", "<repo_name>", "<reponame>"});
  const auto file = find_marker(service, {"fim_sep"}, {"<|file_sep|>", "<file_sep>", "<|file_separator|>"});
  if (!prefix || !suffix || !middle) fail("this model has no fill-in-the-middle tokens; use a code model");

  const Tokenizer& tokenizer = service.tokenizer();
  std::vector<Token> tokens;
  const auto add = [&](std::optional<Token> marker, const std::string& text) {
    if (marker) tokens.push_back(*marker);
    const std::vector<Token> more = tokenizer.encode(text, {.add_special = false, .parse_special = false});
    tokens.insert(tokens.end(), more.begin(), more.end());
  };
  if (tokenizer.adds_bos()) add(tokenizer.bos(), "");
  const std::vector<Field> others = gap.other_files.items();
  if (repository && !others.empty()) add(repository, "project\n");
  for (const Field& other : others) {
    add(file, fmt::format("{}\n{}{}", other["filename"].text("untitled"), other["text"].text(),
                          file ? "" : "\n\n"));
  }
  if (file && !others.empty()) add(file, "current\n");
  add(prefix, gap.prefix.text("") + gap.start.text(""));
  add(suffix, gap.suffix.text(""));
  add(middle, "");
  return tokens;
}

}  // namespace hearth::server
