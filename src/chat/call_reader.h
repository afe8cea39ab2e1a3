#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "chat/argument_types.h"
#include "chat/literal_reader.h"
#include "chat/reply_input.h"

namespace hearth {

// Reads tool calls, one at a time, from just after the marker that opens each.
class CallReader {
 public:
  // The context's format must have calls. Both arguments must outlive the reader.
  CallReader(const ReplyContext& context, ReplyInput& input);
  CallReader(const CallReader&) = delete;

  // With `only_declared`, text that names no tool of the request is not a call.
  void begin(bool only_declared);
  // For a call whose header someone else has read.
  void begin_arguments(std::string name);
  // Stops after the arguments.
  Progress read(std::vector<ReplyDelta>& deltas);
  // Whether the current call has yielded deltas.
  bool announced() const { return announced_; }

  // These look past whitespace for what follows a call's arguments.
  Match match_between(size_t& from) const;
  Match match_close(size_t& from) const;

 private:
  enum class Stage : uint8_t {
    Header,
    Arguments,
    MemberStart,
    MemberKey,
    MemberColon,
    MemberValue,
    Key,
    Value,
    Complete
  };

  // Each of these returns Done when it has made a step.
  Progress step();
  Progress read_header();
  Progress read_field(const Pattern& after, size_t& from, std::string& field) const;
  Progress read_arguments();
  Progress read_member_start();
  Progress read_member_key();
  Progress read_member_colon();
  Progress read_member_value();
  Progress take_member();
  Progress read_tagged_key();
  Progress start_tagged_value(size_t from, bool is_string);
  Progress read_tagged_value();
  Match match_value_end(size_t& from) const;
  Match match_call_end(size_t from) const;
  Progress complete();
  bool accepts(std::string_view name) const;
  const ArgumentTypes& types();

  const ReplyContext& context_;
  const CallFormat& format_;
  ReplyInput& input_;
  std::vector<Pattern> after_fields_;
  Pattern between_, close_, key_open_, value_open_, other_value_open_, value_close_, wrapped_close_;
  LiteralSyntax syntax_;
  std::map<std::string, ArgumentTypes> types_;  // by tool, once it has been called

  // The current call.
  Stage stage_ = Stage::Header;
  bool only_declared_ = false;
  bool announced_ = false;
  bool has_arguments_ = false;
  bool awaits_id_ = false;
  size_t members_ = 0;
  std::string name_;
  std::string id_;
  std::string arguments_;  // JSON that has not been sent yet
  std::string key_;
  std::string value_;
  std::optional<LiteralReader> literal_;
  bool streams_value_ = false;
  bool wrapped_ = false;
};

}  // namespace hearth
