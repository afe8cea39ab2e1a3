#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// How a model writes its turn, as plain data for the parser and for grammars. Each marker is spelled as the
// template writes it, whitespace included. Outside a tag, digits in a marker stand for any number.
namespace hearth {

enum class ArgumentCodec : uint8_t {
  JsonObject,  // {"city": "Oslo"}
  Python,      // (city='Oslo')
  Gemma,       // {city:<|"|>Oslo<|"|>}: bare keys, and strings between two `raw_quote`s
  Tagged,      // key_open city value_open Oslo value_close, for each argument
};

// A run of calls is: open call (between call)* close.
struct CallFormat {
  struct Field {
    bool is_id = false;  // or else the tool's name
    std::string after;
  };

  std::string open;           // after content; blank if calls can only start the reply
  std::string open_at_start;  // before any content
  std::string between;
  std::string close;
  bool parallel = false;  // whether a turn may have several calls

  // A call is either these fields and then its arguments...
  std::vector<Field> header;
  // ...or, if there are none, one JSON object. Without a `name_key`, the name is the key of the arguments.
  std::string name_key;
  std::string arguments_key;
  std::string id_key;

  ArgumentCodec codec = ArgumentCodec::JsonObject;
  std::string raw_quote;  // no escapes apply between two of these

  std::string key_open;
  std::string value_open;
  std::string other_value_open;  // for values that are not strings, where that differs
  std::string value_close;
  std::string wrap_open;  // around a string that holds markup, as <![CDATA[ is
  std::string wrap_close;
};

// A turn is: [reasoning_open reasoning reasoning_close] [content_open content content_close] [calls] end.
struct ReplyFormat {
  std::string reasoning_open;  // empty if the model does not reason
  std::string reasoning_close;
  std::string content_open;
  std::string content_close;
  std::optional<CallFormat> calls;  // unset if none could be learned
  std::string end_of_turn;          // may be empty
  std::string end_of_calls;         // ends a turn of calls instead, if not empty

  // The turn is a run of messages, each with a header that gives its channel and recipient (gpt-oss). The
  // markers above then describe the usual spelling of those headers.
  bool channels = false;

  // Every marker above.
  std::vector<std::string> markers() const;
};

// The parts of a message in a format with channels.
namespace channel {
constexpr const char* kStart = "<|start|>";
constexpr const char* kName = "<|channel|>";
constexpr const char* kType = "<|constrain|>";
constexpr const char* kBody = "<|message|>";
constexpr const char* kEnd = "<|end|>";
}  // namespace channel

}  // namespace hearth
