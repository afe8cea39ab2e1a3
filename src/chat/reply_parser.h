#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"
#include "chat/conversation.h"
#include "chat/reply_format.h"

namespace hearth {

struct ReplyDelta {
  enum class Kind : uint8_t {
    Reasoning,
    Content,
    Call,       // a new tool call; `text` is its whole name
    Arguments,  // more of the latest call's JSON text
    Withdraw,   // the latest call broke off or went wrong; all of its text follows as content
  };

  Kind kind = Kind::Content;
  std::string text;          // valid UTF-8
  std::string call_id = {};  // of a Call, where the model wrote one
};

// Adds deltas to the assistant's message that they spell.
void append(Message& message, const std::vector<ReplyDelta>& deltas);

// What a parser must know about the prompt that is being answered. ChatTemplate fills it in.
struct ReplyContext {
  struct Marker {
    Token token;
    std::string text;
  };

  // Where in the turn the prompt ends.
  enum class Start : uint8_t { Turn, Reasoning, AfterReasoning, Content };

  std::shared_ptr<const ReplyFormat> format = {};  // null, as for a raw prompt, makes everything content
  std::vector<Tool> tools = {};                    // with none, calls are not looked for
  Start start = Start::Turn;
  bool prefilled = false;  // the reply goes on with text that the prompt began, so its first spaces count
  std::vector<Marker> markers = {};  // the parts of the format that have a token of their own
};

// Splits a reply into reasoning, content and tool calls as it arrives, in time linear in its length. The
// result does not depend on how the text is cut into pieces. Text that does not parse comes back as content,
// and bytes that are not UTF-8 as U+FFFD.
class ReplyParser {
 public:
  // A stop string ends the reply where it appears in the content; reasoning and calls may hold it.
  explicit ReplyParser(const ReplyContext& context, const std::vector<std::string>& stop_strings = {});
  ReplyParser(ReplyParser&&) noexcept;
  ReplyParser& operator=(ReplyParser&&) noexcept;
  ~ReplyParser();

  // Takes the bytes of one token, control tokens included but not the one that ends the turn. A marker that
  // has a token of its own counts only as that token.
  std::vector<ReplyDelta> push(std::string_view bytes, Token token);
  // Takes any piece of text. Markers count by their spelling.
  std::vector<ReplyDelta> push(std::string_view bytes);
  // Ends the reply and gives up what was held back.
  std::vector<ReplyDelta> finish();

  // The stop string that ended the reply, or null. Later pieces are ignored.
  const std::string* stopped_by() const;
  // Whether the reasoning is open.
  bool in_reasoning() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Parses a whole reply that is given as text.
Message parse_reply(const ReplyContext& context, std::string_view text);

}  // namespace hearth
