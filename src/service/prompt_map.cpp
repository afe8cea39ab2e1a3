#include "service/prompt_map.h"

#include <algorithm>

#include "base/error.h"

namespace hearth {
namespace {

// What the next raw prompt is likeliest to change, such as an opened reasoning block.
constexpr size_t kRawTail = 8;
// A failed search reads all the remaining text, so only a few are allowed.
constexpr size_t kMostFailures = 16;
constexpr size_t kProbeBytes = 64;

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

// The part of a message that a template is surest to copy.
std::string_view probe_of(const Message& message) {
  const std::string_view text = without_blanks(message.content);
  return text.empty() && !message.tool_calls.empty() ? message.tool_calls[0].name : text;
}

bool is_from_request(const MarkedText& text, size_t byte) {
  const auto span = std::ranges::upper_bound(text.request, byte, {}, &MarkedText::Span::end);
  return span != text.request.end() && span->begin <= byte;
}

// The byte at which each token ends. Tokenizers add a BOS and spaces, and may normalize.
std::vector<size_t> token_ends(const ChatPrompt& prompt, const Tokenizer& tokenizer) {
  constexpr size_t kMostDrift = 64;
  const std::string_view text = prompt.text.text;
  std::vector<size_t> ends;
  ends.reserve(prompt.tokens.size());
  size_t at = 0;
  for (const Token token : prompt.tokens) {
    std::string_view piece = tokenizer.piece(token);
    if (piece.starts_with(' ') && !text.substr(at).starts_with(' ')) piece.remove_prefix(1);
    const size_t near = at - std::min(at, kMostDrift);
    const size_t found = text.substr(at).starts_with(piece) || !tokenizer.is_control(token)
                             ? at - near
                             : text.substr(near, 2 * kMostDrift + piece.size()).find(piece);
    if (found != std::string_view::npos) at = std::min(text.size(), near + found + piece.size());
    ends.push_back(std::max(at, ends.empty() ? 0 : ends.back()));
  }
  return ends;
}

}  // namespace

PromptMap::PromptMap(size_t tokens) : turning_points_{tokens - std::min(tokens, kRawTail)} {}

// Gives places in bytes.
std::vector<PromptMap::Place> PromptMap::find_messages(const Conversation& conversation,
                                                       const MarkedText& text) {
  std::vector<Place> places;
  size_t from = 0;
  size_t failures = 0;
  for (size_t index = 0; index < conversation.messages.size() && failures < kMostFailures; ++index) {
    const std::string_view whole = probe_of(conversation.messages[index]);
    if (whole.empty()) continue;
    const std::string_view probe = whole.substr(0, kProbeBytes);
    size_t begin = text.text.find(probe, from);
    while (begin != std::string::npos && !is_from_request(text, begin))
      begin = text.text.find(probe, begin + 1);
    if (begin == std::string::npos) {
      ++failures;
      continue;
    }
    from =
        begin + (std::ranges::mismatch(whole, std::string_view(text.text).substr(begin)).in1 - whole.begin());
    places.push_back({index, conversation.messages[index].role, begin, from});
  }
  return places;
}

PromptMap::PromptMap(const Conversation& conversation, const ChatPrompt& prompt, const Tokenizer& tokenizer)
    : places_(find_messages(conversation, prompt.text)) {
  const std::vector<size_t> ends = token_ends(prompt, tokenizer);
  const auto tokens_before = [&](size_t byte) -> size_t {
    return std::ranges::upper_bound(ends, byte) - ends.begin();
  };
  for (Place& place : places_)
    place = {place.message, place.role, tokens_before(place.begin), tokens_before(place.end)};

  const auto is_user = [](const Place& place) { return place.role == Role::User; };
  if (const auto first = std::ranges::find_if(places_, is_user); first != places_.end()) {
    turning_points_ = {first->begin, std::find_if(places_.rbegin(), places_.rend(), is_user)->end};
  }
  const size_t request_end = prompt.text.request.empty() ? 0 : prompt.text.request.back().end;
  turning_points_.push_back(std::min(tokens_before(request_end), prompt.tokens.size() - 1));
}

std::string PromptMap::describe(size_t position) const {
  if (places_.empty()) return fmt::format("token {}", position);
  // What lies between two texts is mostly the start of the later message, such as its reasoning.
  const auto place = std::ranges::lower_bound(places_, position, {}, &Place::end);
  if (place == places_.end()) return "the end of the prompt";
  constexpr const char* kRoles[] = {"system", "user", "assistant", "tool"};
  const std::string message =
      fmt::format("message {} ({})", place->message + 1, kRoles[static_cast<size_t>(place->role)]);
  const bool may_be_tools =
      position < place->begin && (place == places_.begin() || place[-1].role == Role::System);
  return may_be_tools ? "the header or tools before " + message : message;
}

}  // namespace hearth
