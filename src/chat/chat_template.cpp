#include "chat/chat_template.h"

#include <algorithm>

#include "chat/adapt.h"
#include "chat/probes.h"
#include "chat/tags.h"
#include "tokenizer/tokenizer.h"

namespace hearth {
namespace {

using Start = ReplyContext::Start;

// One template, with what was learned from it.
struct Variant {
  Renderer renderer;
  std::shared_ptr<const ReplyFormat> format = {};
  std::vector<ReplyContext::Marker> reply_markers = {};
  std::vector<std::string> guarded = {};          // tokens that request text must not become
  std::vector<std::string> history_markers = {};  // those of them that an assistant's content may hold
};

// The tokens in `marker` that the tokenizer matches by spelling: control tokens and added ones.
std::vector<Token> special_tokens(const Tokenizer& tokenizer, const std::string& marker) {
  const EncodeOptions options{.add_special = false};
  std::vector<Token> tokens = tokenizer.encode(marker, options);
  const std::vector<Token> spelled =
      tokenizer.encode(MarkedText{marker, {{0, marker.size()}}}, {&marker, 1}, options);
  // Some vocabularies add runs of whitespace or a whole word as tokens, and prose needs those.
  std::erase_if(tokens, [&](Token token) {
    const std::string_view piece = tokenizer.piece(token);
    return std::find(spelled.begin(), spelled.end(), token) != spelled.end() || !contains(marker, piece) ||
           std::all_of(piece.begin(), piece.end(),
                       [](char byte) { return is_blank(byte) || is_alphanumeric(byte); });
  });
  return tokens;
}

void find_marker_tokens(Variant& variant, const Tokenizer& tokenizer, const std::string& source) {
  std::set<Token> seen;
  const auto guard = [&](const std::string& marker, bool in_replies) {
    for (const Token token : special_tokens(tokenizer, marker)) {
      if (!seen.insert(token).second) continue;
      const std::string piece(tokenizer.piece(token));
      if (in_replies) variant.reply_markers.push_back({token, piece});
      if (tokenizer.is_control(token)) continue;
      variant.guarded.push_back(piece);
      if (in_replies && piece != variant.format->end_of_turn) variant.history_markers.push_back(piece);
    }
  };
  for (const std::string& marker : variant.format->markers()) guard(marker, true);
  // The template's other tags, such as <tool_response>, give the prompt its structure too.
  const std::string text =
      source + variant.renderer.probe(probe::exchange({Role::Assistant, probe::kAnswer}));
  const std::vector<std::string_view> tags = tags_in(text);
  for (const std::string_view tag : std::set(tags.begin(), tags.end())) guard(std::string(tag), false);
}

Variant learn(const std::string& source, const Tokenizer* tokenizer) {
  Variant variant{{jinja::Template(source), "<s>", "</s>"}};
  if (tokenizer != nullptr) {
    variant.renderer.bos = tokenizer->piece(tokenizer->bos().value_or(-1));
    variant.renderer.eos = tokenizer->piece(tokenizer->eos().value_or(-1));
  }
  learn_capabilities(variant.renderer);
  variant.format = std::make_shared<ReplyFormat>(learn_reply_format(variant.renderer, source));
  if (variant.format->channels) variant.renderer.capabilities.efforts = {"low", "medium", "high"};
  if (tokenizer != nullptr) find_marker_tokens(variant, *tokenizer, source);
  return variant;
}

void check(const Conversation& conversation, const Variant& variant) {
  if (conversation.messages.empty()) fail("the conversation has no messages");
  if (conversation.messages.size() > limits::kMessages) {
    fail("the conversation has {} messages; the limit is {}", conversation.messages.size(),
         limits::kMessages);
  }
  if (conversation.tools.size() > limits::kTools) {
    fail("the conversation has {} tools; the limit is {}", conversation.tools.size(), limits::kTools);
  }
  if (!conversation.tools.empty() && !variant.format->calls) {
    fail("this model's chat template shows no form of tool call; send no tools, or use another template");
  }
  const std::string& effort = conversation.effort;
  if (!effort.empty() && effort != "none" &&
      std::find(std::begin(kEfforts), std::end(kEfforts), effort) == std::end(kEfforts)) {
    fail("'{:.40}' is not a reasoning effort; use none, minimal, low, medium, high, xhigh or max", effort);
  }
}

// Probes cannot foresee every refusal, so a conversation that fails is tried again in ever plainer shapes.
MarkedText render_adapted(const Variant& variant, const Conversation& conversation) {
  struct Shape {
    bool alternating;
    bool simple_tools;
    bool text_only;
  };
  constexpr Shape kShapes[] = {{false, false, false},
                               {true, false, false},
                               {false, true, false},
                               {true, true, false},
                               {true, true, true}};
  const Capabilities& can = variant.renderer.capabilities;
  std::string first_error;
  for (const auto [alternating, simple_tools, text_only] : kShapes) {
    try {
      Conversation adapted = conversation;
      adapt(adapted, text_only ? Capabilities{.tools = can.tools} : can);
      if (text_only) break_up_markers(adapted, variant.format->markers());
      if (alternating) alternate_roles(adapted);
      if (simple_tools) simplify_tools(adapted);
      return variant.renderer.render(adapted, variant.history_markers);
    } catch (const jinja::Exhausted&) {
      throw;
    } catch (const Error& error) {
      if (first_error.empty()) first_error = error.what();
    }
  }
  throw Error(first_error);
}

void add_marked(MarkedText& prompt, const MarkedText& more) {
  for (const auto [begin, end] : more.request)
    prompt.request.push_back({prompt.text.size() + begin, prompt.text.size() + end});
  prompt.text += more.text;
}

// Writes the start of the reply after the generation prompt, as the model would have written it.
void prefill(ChatPrompt& prompt, const Variant& variant, Message message) {
  const ReplyFormat& format = *variant.format;
  if (message.reasoning.empty() && !format.reasoning_open.empty() &&
      trimmed(message.content).starts_with(trimmed(format.reasoning_open))) {
    const Message parsed = parse_reply({variant.format}, message.content);
    message.reasoning =
        parsed.reasoning + std::string(parsed.content.empty() ? trailing_blanks(message.content) : "");
    if (message.reasoning.empty() && parsed.content.empty() &&
        !contains(message.content, trimmed(format.reasoning_close)))
      message.reasoning = "\n";
    message.content = parsed.content;
  }
  jinja::Heap heap;
  jinja::TextBuilder text(heap);
  Start& start = prompt.reply.start;
  if (!message.reasoning.empty() && !format.reasoning_open.empty()) {
    if (start != Start::Reasoning) text.add(format.reasoning_open);
    text.add(message.reasoning, true);
    start = Start::Reasoning;
  }
  if (!message.content.empty()) {
    if (start == Start::Reasoning) text.add(format.reasoning_close);
    text.add(format.content_open);
    text.add(with_trusted_markers(heap, message.content, variant.history_markers));
    start = Start::Content;
  }
  prompt.reply.prefilled = text.size() > 0;
  add_marked(prompt.text, text.take_marked());
}

}  // namespace

struct ChatTemplate::Parts {
  const Tokenizer* tokenizer;
  Variant plain;
  std::optional<Variant> tool_use;

  const Variant& variant(bool with_tools) const { return with_tools && tool_use ? *tool_use : plain; }

  // None for a marker that also appears inside a turn.
  std::optional<Token> end_token(const std::string& marker) const {
    const ReplyFormat& format = *plain.format;
    if (contains(format.reasoning_close, marker) || (format.calls && contains(format.calls->open, marker)))
      return {};
    for (const auto& [token, text] : plain.reply_markers) {
      if (text == marker) return token;
    }
    return {};
  }
};

ChatTemplate::ChatTemplate(const TemplateSource& source, const Tokenizer* tokenizer) {
  auto parts = std::make_unique<Parts>(Parts{tokenizer, learn(source.text, tokenizer), {}});
  if (!source.tool_use.empty()) parts->tool_use = learn(source.tool_use, tokenizer);
  parts_ = std::move(parts);
}
ChatTemplate::ChatTemplate(ChatTemplate&&) noexcept = default;
ChatTemplate& ChatTemplate::operator=(ChatTemplate&&) noexcept = default;
ChatTemplate::~ChatTemplate() = default;

ChatPrompt ChatTemplate::prompt(const Conversation& conversation, size_t most_tokens) const {
  const Variant& variant = parts_->variant(!conversation.tools.empty());
  check(conversation, variant);
  const Message& last = conversation.messages.back();
  const bool continues = conversation.next == Conversation::Next::Continue && last.role == Role::Assistant &&
                         last.tool_calls.empty();

  ChatPrompt prompt;
  if (continues) {
    Conversation history = conversation;
    history.messages.pop_back();
    prompt.text = render_adapted(variant, history);
  } else {
    prompt.text = render_adapted(variant, conversation);
  }
  prompt.reply = reply_context(prompt.text, conversation.tools);

  // A template that always opens the reasoning has no switch for it, so the block is closed here.
  const bool thinks = conversation.thinking.value_or(conversation.effort != "none");
  if (!thinks && prompt.reply.start == Start::Reasoning &&
      !variant.renderer.capabilities.has_thinking_switch()) {
    prompt.text.text += variant.format->reasoning_close;
    prompt.reply.start = Start::AfterReasoning;
  }
  if (continues) prefill(prompt, variant, last);

  if (const Tokenizer* tokenizer = parts_->tokenizer) {
    prompt.tokens =
        tokenizer->encode(prompt.text, variant.guarded, {.add_special = false, .most_tokens = most_tokens});
    const std::optional<Token> bos = tokenizer->bos();
    if (bos && tokenizer->adds_bos() && (prompt.tokens.empty() || prompt.tokens[0] != *bos)) {
      prompt.tokens.insert(prompt.tokens.begin(), *bos);
    }
  }
  return prompt;
}

ReplyContext ChatTemplate::reply_context(const MarkedText& prompt, const std::vector<Tool>& tools) const {
  const Variant& variant = parts_->variant(!tools.empty());
  std::string_view tail = prompt.text;
  if (!prompt.request.empty()) tail.remove_prefix(prompt.request.back().end);
  const std::string_view open = trimmed(variant.format->reasoning_open);
  Start start = Start::Turn;
  const size_t opened = open.empty() ? kNowhere : tail.rfind(open);
  if (opened != kNowhere && tags_in(tail.substr(opened + open.size())).empty()) start = Start::Reasoning;
  if (!open.empty() && tail.ends_with(trimmed(variant.format->reasoning_close)))
    start = Start::AfterReasoning;
  return {.format = variant.format, .tools = tools, .start = start, .markers = variant.reply_markers};
}

std::optional<Token> ChatTemplate::end_of_turn() const {
  return parts_->end_token(parts_->plain.format->end_of_turn);
}

std::optional<Token> ChatTemplate::end_of_calls() const {
  return parts_->end_token(parts_->plain.format->end_of_calls);
}

const Capabilities& ChatTemplate::capabilities(bool with_tools) const {
  return parts_->variant(with_tools).renderer.capabilities;
}

const ReplyFormat& ChatTemplate::reply_format(bool with_tools) const {
  return *parts_->variant(with_tools).format;
}

}  // namespace hearth
