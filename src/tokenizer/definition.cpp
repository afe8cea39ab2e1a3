#include "tokenizer/definition.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace hearth::tokenizer {
namespace {

// No ordinary text has a token with one of these spellings.
constexpr auto kEndMarkers = std::to_array<std::string_view>(
    {"<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<|endoftext|>", "<|end_of_text|>", "<|return|>",
     "<|call|>", "<|calls|>", "<|flush|>", "<end_of_turn>", "<end_of_utterance>", "<turn|>",
     "<|tool_response>", "<|END_OF_TURN_TOKEN|>", "<|EOT|>", "<｜end▁of▁sentence｜>"});

// These may also be HTML or plain words, so they count only where the file calls them control tokens.
constexpr auto kEndMarkersIfControl =
    std::to_array<std::string_view>({"</s>", "<eos>", "<EOT>", "▁<EOT>", "[EOT]", "[EOS]", "[e~["});

bool contains(const auto& items, const auto& item) { return std::ranges::find(items, item) != items.end(); }

}  // namespace

MergeRule MergeRule::from_line(std::string_view line) {
  const size_t space = line.find(' ', 1);
  if (space == std::string_view::npos) fail("the tokenizer's merge '{:.100}' is not two tokens", line);
  return {line.data(), static_cast<uint32_t>(space), static_cast<uint32_t>(line.size() - space - 1)};
}

void complete_end_tokens(Definition& definition) {
  std::vector<Token>& ends = definition.specials.ends;
  std::vector<Token> markers;
  bool has_channels = false;
  for (Token token = 0; token < std::ssize(definition.tokens); ++token) {
    const std::string_view spelling = definition.tokens[token];
    TokenKind& kind = definition.kinds[token];
    if (kind == TokenKind::Control && contains(kEndMarkersIfControl, spelling)) markers.push_back(token);
    if (!spelling.starts_with('<') || !contains(kEndMarkers, spelling)) continue;
    if (kind != TokenKind::Added && kind != TokenKind::Control) {
      if (!definition.specials.single.after.empty()) continue;  // an encoder writes no replies
      definition.added.push_back({.token = token});
    }
    kind = TokenKind::Control;
    markers.push_back(token);
    has_channels = has_channels || spelling == "<|call|>" || spelling == "<|calls|>";
  }
  // Where a reply is several messages, "<|end|>" only closes one of them.
  for (const Token token : markers) {
    if (!has_channels || definition.tokens[token] != "<|end|>") ends.push_back(token);
  }
  if (definition.specials.eos) ends.push_back(*definition.specials.eos);
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());

  for (const Token token : ends) {
    if (definition.kinds[token] == TokenKind::Added) definition.kinds[token] = TokenKind::Control;
  }
  // Some files name their end token as the unknown one, and any text may hold an unknown character.
  if (contains(ends, definition.unknown)) definition.unknown = kNoToken;
}

}  // namespace hearth::tokenizer
