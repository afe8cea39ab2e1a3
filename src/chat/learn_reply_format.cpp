#include <algorithm>

#include "chat/probes.h"
#include "chat/tags.h"

namespace hearth {
namespace {

using namespace probe;

// The headers of gpt-oss, which no render shows in the order in which the model writes them.
ReplyFormat channel_format() {
  const std::string next_message = std::string(channel::kEnd) + channel::kStart + "assistant";
  CallFormat calls;
  calls.open_at_start = "<|channel|>commentary to=functions.";
  calls.open = next_message + calls.open_at_start;
  calls.header = {{false, " <|constrain|>json<|message|>"}};
  return {.reasoning_open = "<|channel|>analysis<|message|>",
          .reasoning_close = next_message,
          .content_open = "<|channel|>final<|message|>",
          .content_close = "",
          .calls = calls,
          .end_of_turn = "<|return|>",
          .end_of_calls = "<|call|>",
          .channels = true};
}

// Empty if `text` lacks `part`.
std::string after(const std::string& text, std::string_view part) {
  const size_t at = text.find(part);
  return at == kNowhere ? "" : text.substr(at + part.size());
}

size_t offset_in(std::string_view text, std::string_view part) { return part.data() - text.data(); }

// From the last tag on.
std::string_view last_header(std::string_view prompt) {
  const std::vector<std::string_view> tags = tags_in(prompt);
  return tags.empty() ? "" : prompt.substr(offset_in(prompt, tags.back()));
}

// How much of a turn the generation prompt has already written. That prompt may hold more than the turn does.
size_t header_length(std::string_view turn, std::string_view prompt) {
  const size_t shared = common_start(turn, prompt);
  const std::string_view header = last_header(prompt.substr(shared));
  const size_t again = header.empty() ? kNowhere : turn.find(header, shared);
  return again == kNowhere ? shared : again + header.size();
}

class Learner {
 public:
  Learner(const Renderer& renderer, std::string_view source) : renderer_(renderer), source_(source) {}

  ReplyFormat learn() {
    const std::string plain = render_turn({Role::Assistant, kAnswer});
    if (contains(plain, "<|channel|>final<|message|>")) return channel_format();
    if (!learn_reasoning_from_turns()) learn_reasoning_from_source();
    const bool closes_last_turn = learn_content();
    if (renderer_.capabilities.tool_calls) {
      learn_call_format(format_, renderer_.capabilities, closes_last_turn,
                        [&](const Message& answer) { return turn_text(answer); });
    }
    return format_;
  }

 private:
  // These two give what follows the question.
  std::string render_turn(const Message& answer) const {
    return after(renderer_.probe(exchange(answer)), kQuestion);
  }

  std::string render_prompt(const Message& answer) const {
    Conversation conversation = exchange(answer);
    conversation.messages.pop_back();
    conversation.next = Conversation::Next::Reply;
    return after(renderer_.probe(conversation), kQuestion);
  }

  std::string turn_text(const Message& answer) const {
    const std::string turn = render_turn(answer);
    const size_t payload = std::min(turn.find(kAnswer), turn.find("zq_tool"));
    const std::string_view close = trimmed(format_.reasoning_close);
    const size_t closed = close.empty() ? kNowhere : turn.substr(0, payload).rfind(close);
    if (closed == kNowhere) return turn.substr(header_length(turn.substr(0, payload), render_prompt(answer)));
    const std::string rest = turn.substr(closed + close.size());
    return rest.substr(leading_blanks(rest).size());
  }

  bool learn_reasoning_from_turns() {
    const Message with_call{Role::Assistant, "", kReasoning, {call(0, renderer_.capabilities)}};
    for (const Message& answer : {Message{Role::Assistant, kAnswer, kReasoning}, with_call}) {
      const std::string turn = render_turn(answer);
      const size_t at = turn.find(kReasoning);
      if (at == kNowhere) continue;
      const std::string_view before = std::string_view(turn).substr(0, at);
      const std::string prompt = render_prompt(answer);
      size_t open = common_start(before, prompt);
      // The prompt may open the reasoning itself.
      if (trimmed(before.substr(open)).empty() && !tags_in(before).empty())
        open = offset_in(before, tags_in(before).back());

      const std::string rest = after(turn, kReasoning);
      size_t close = rest.find(kAnswer);
      if (const auto tags = tags_in(std::string_view(rest).substr(0, close)); !tags.empty()) {
        close = offset_in(rest, tags[0]) + tags[0].size();
        close += leading_blanks(std::string_view(rest).substr(close)).size();
        // The reasoning may be a message of its own, after which the header comes again.
        if (std::string_view(rest).substr(close).starts_with(last_header(prompt)))
          close += last_header(prompt).size();
      }
      if (close == kNowhere || trimmed(before.substr(open)).empty() || trimmed(rest.substr(0, close)).empty())
        continue;
      format_.reasoning_open = before.substr(open);
      format_.reasoning_close = rest.substr(0, close);
      return true;
    }
    return false;
  }

  // A template that drops reasoning from the history still names the tag at which it cuts, or opens the
  // block.
  void learn_reasoning_from_source() {
    std::vector<std::string_view> tags = tags_in(source_);
    std::stable_partition(tags.begin(), tags.end(), [](std::string_view tag) { return tag[1] == '/'; });
    const std::string prompt = render_prompt({});
    for (const std::string_view tag : tags) {
      if (!names_reasoning(tag) || tag.find_first_of(" '\"{") != kNowhere) continue;
      const bool closes = tag[1] == '/';
      if (!closes && !trimmed(prompt).ends_with(tag)) continue;
      const std::string_view name = tag.substr(closes ? 2 : 1);
      format_.reasoning_open = fmt::format("{}{}", tag[0], name);
      format_.reasoning_close = fmt::format("{}/{}", tag[0], name);
      return;
    }
  }

  // Returns whether the template ends a turn that comes last.
  bool learn_content() {
    const Message answer{Role::Assistant, kAnswer};
    const std::string turn = turn_text(answer);
    if (!contains(turn, kAnswer)) return false;
    format_.content_open = turn.substr(0, turn.find(kAnswer));

    // Some templates print more after the last turn than after an earlier one, and some leave it open.
    Conversation longer = exchange(answer);
    longer.messages.push_back({Role::User, kFollowUp});
    const std::string earlier = after(renderer_.probe(longer), kAnswer);
    std::string end = after(turn, kAnswer);
    if (const size_t shared = common_start(end, earlier); shared > 0) end.resize(shared);
    const bool closes_last_turn = !trimmed(end).empty();
    if (!closes_last_turn && !tags_in(earlier).empty()) end = earlier.substr(0, earlier.find(kFollowUp));

    std::vector<std::string_view> markers = tags_in(end);
    if (markers.empty()) markers.push_back(trimmed(end));
    const size_t which = markers.size() > 1 && !tags_in(format_.content_open).empty() ? 1 : 0;
    format_.content_close = end.substr(0, offset_in(end, markers[which]));
    format_.end_of_turn = markers[which];
    return closes_last_turn;
  }

  const Renderer& renderer_;
  std::string_view source_;
  ReplyFormat format_;
};

}  // namespace

ReplyFormat learn_reply_format(const Renderer& renderer, std::string_view source) {
  return Learner(renderer, source).learn();
}

}  // namespace hearth
