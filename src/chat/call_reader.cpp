#include "chat/call_reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "chat/tags.h"
#include "jinja/json_values.h"

namespace hearth {
namespace {

constexpr size_t kMostNameBytes = 256;

Progress undecided(Match match) { return match == Match::Maybe ? Progress::NeedsMore : Progress::Failed; }

bool is_name_byte(char byte) { return is_word_byte(byte) || contains("-.:/@$", {&byte, 1}); }

// The text of a JSON string; unset for any other value.
std::optional<std::string> unquoted(std::string_view json) {
  if (!json.starts_with('"')) return {};
  if (!contains(json, "\\")) return std::string(json.substr(1, json.size() - 2));
  try {
    jinja::Heap heap;
    return std::string(jinja::parse_value(heap, json, "a string").text());
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

CallReader::CallReader(const ReplyContext& context, ReplyInput& input)
    : context_(context), format_(context.format->calls.value()), input_(input) {
  const auto pattern = [&](const std::string& marker) { return Pattern(marker, context.markers); };
  for (const CallFormat::Field& field : format_.header) after_fields_.push_back(pattern(field.after));
  // Where each call simply closes and the next opens, prose may come between them too.
  if (without_blanks(format_.between) != without_blanks(format_.close + format_.open))
    between_ = pattern(format_.between);
  close_ = pattern(format_.close);
  key_open_ = pattern(format_.key_open);
  value_open_ = pattern(format_.value_open);
  other_value_open_ = pattern(format_.other_value_open);
  value_close_ = pattern(format_.value_close);
  wrapped_close_ = pattern(format_.wrap_close + format_.value_close);
  syntax_ = {pattern(format_.raw_quote), format_.codec == ArgumentCodec::Python,
             [this](size_t from) { return match_call_end(from); }};
}

void CallReader::begin(bool only_declared) {
  stage_ = format_.header.empty() ? Stage::MemberStart : Stage::Header;
  only_declared_ = only_declared;
  announced_ = has_arguments_ = false;
  awaits_id_ = format_.header.empty() && !format_.id_key.empty();
  members_ = 0;
  for (std::string* text : {&name_, &id_, &arguments_}) text->clear();
  literal_.reset();
}

void CallReader::begin_arguments(std::string name) {
  begin(false);
  name_ = std::move(name);
  stage_ = Stage::Arguments;
}

Progress CallReader::read(std::vector<ReplyDelta>& deltas) {
  Progress progress = Progress::Done;
  while (progress == Progress::Done && stage_ != Stage::Complete) progress = step();
  // A call is announced as soon as nothing can change its name or id.
  if (name_.empty() || !has_arguments_ || awaits_id_) return progress;
  if (!announced_) deltas.push_back({ReplyDelta::Kind::Call, name_, id_});
  announced_ = true;
  emit(deltas, ReplyDelta::Kind::Arguments, arguments_);
  arguments_.clear();
  return progress;
}

Progress CallReader::step() {
  switch (stage_) {
    case Stage::Header:
      return read_header();
    case Stage::Arguments:
      return read_arguments();
    case Stage::MemberStart:
      return read_member_start();
    case Stage::MemberKey:
      return read_member_key();
    case Stage::MemberColon:
      return read_member_colon();
    case Stage::MemberValue:
      return read_member_value();
    case Stage::Key:
      return read_tagged_key();
    default:
      return read_tagged_value();
  }
}

Progress CallReader::complete() {
  if (name_.empty()) return Progress::Failed;
  if (!has_arguments_) arguments_ = "{}";
  has_arguments_ = true;
  awaits_id_ = false;
  stage_ = Stage::Complete;
  return Progress::Done;
}

bool CallReader::accepts(std::string_view name) const {
  const auto is_named = [&](const Tool& tool) { return tool.name == name; };
  return !name.empty() &&
         (!only_declared_ || std::any_of(context_.tools.begin(), context_.tools.end(), is_named));
}

const ArgumentTypes& CallReader::types() {
  if (const auto known = types_.find(name_); known != types_.end()) return known->second;
  const auto tool = std::find_if(context_.tools.begin(), context_.tools.end(),
                                 [&](const Tool& one) { return one.name == name_; });
  return types_.try_emplace(name_, tool == context_.tools.end() ? std::string_view() : tool->parameters)
      .first->second;
}

Match CallReader::match_between(size_t& from) const {
  return between_.empty() ? Match::No : input_.match_after_blanks(between_, from);
}

Match CallReader::match_close(size_t& from) const {
  if (!input_.is_cut_off(close_, from)) return input_.match_after_blanks(close_, from);
  from = input_.text().size();
  return Match::Yes;
}

Match CallReader::match_call_end(size_t from) const {
  const Match between = match_between(from);
  return between == Match::No ? match_close(from) : between;
}

// A name or an id, and the marker after it.
Progress CallReader::read_field(const Pattern& after, size_t& from, std::string& field) const {
  const std::string& text = input_.text();
  input_.skip_blanks(from);
  for (size_t end = from; end - from < kMostNameBytes; ++end) {
    if (end == text.size()) return input_.starved();
    const bool in_name = is_name_byte(text[end]);
    if (in_name && (end == from || text[end] != after.first())) continue;
    size_t next = end;
    const Match match = input_.match_after_blanks(after, next);
    if (match == Match::No && in_name) continue;
    if (match != Match::Yes) return undecided(match);
    field = text.substr(from, end - from);
    from = next;
    return Progress::Done;
  }
  return Progress::Failed;
}

Progress CallReader::read_header() {
  size_t from = input_.at;
  std::string name;
  for (size_t index = 0; index < after_fields_.size(); ++index) {
    const Progress progress =
        read_field(after_fields_[index], from, format_.header[index].is_id ? id_ : name);
    if (progress != Progress::Done) return progress;
  }
  if (!accepts(name)) return Progress::Failed;
  name_ = std::move(name);
  input_.at = from;
  stage_ = format_.codec == ArgumentCodec::Tagged ? Stage::Key : Stage::Arguments;
  return Progress::Done;
}

Progress CallReader::read_arguments() {
  if (!literal_) {
    size_t from = input_.at;
    if (!input_.skip_blanks(from)) return input_.starved();
    if (input_.text()[from] != (syntax_.keywords ? '(' : '{')) {
      const Match end = close_.empty() ? Match::No : match_call_end(from);
      return end == Match::Yes ? complete() : undecided(end);
    }
    literal_.emplace(input_, syntax_);
    has_arguments_ = true;
  }
  const Progress progress = literal_->read(arguments_);
  return progress == Progress::Done ? complete() : progress;
}

Progress CallReader::read_member_start() {
  size_t from = input_.at;
  if (!input_.skip_blanks(from)) return input_.starved();
  const char byte = input_.text()[from];
  if (members_ == 0 ? byte != '{' : byte != ',' && byte != '}') return Progress::Failed;
  input_.at = from + 1;
  // Without a marker, an object that has only a name is likelier to be an answer than a call.
  if (byte == '}') return only_declared_ && !has_arguments_ ? Progress::Failed : complete();
  ++members_;
  key_.clear();
  literal_.emplace(input_, syntax_);
  stage_ = Stage::MemberKey;
  return Progress::Done;
}

Progress CallReader::read_member_key() {
  const Progress progress = literal_.value().read(key_);
  if (progress != Progress::Done) return progress;
  key_ = unquoted(key_).value_or("");
  stage_ = Stage::MemberColon;
  return key_.empty() ? Progress::Failed : Progress::Done;
}

Progress CallReader::read_member_colon() {
  size_t from = input_.at;
  if (!input_.skip_blanks(from)) return input_.starved();
  if (input_.text()[from++] != ':') return Progress::Failed;
  if (!input_.skip_blanks(from)) return input_.starved();
  if (format_.name_key.empty() && name_.empty() && key_ != format_.id_key) {
    if (!accepts(key_)) return Progress::Failed;
    name_ = std::exchange(key_, "arguments");
  }
  // Models mix up the two usual names of this key.
  if (key_ == format_.arguments_key || key_ == "parameters") key_ = "arguments";
  streams_value_ = key_ == "arguments" && !has_arguments_ && input_.text()[from] == '{';
  has_arguments_ |= streams_value_;
  input_.at = from;
  value_.clear();
  literal_.emplace(input_, syntax_);
  stage_ = Stage::MemberValue;
  return Progress::Done;
}

Progress CallReader::read_member_value() {
  const Progress progress = literal_.value().read(streams_value_ ? arguments_ : value_);
  if (progress != Progress::Done) return progress;
  stage_ = Stage::MemberStart;
  return streams_value_ ? Progress::Done : take_member();
}

// Any member that the format does not know would be lost, so only the customary ones may appear.
Progress CallReader::take_member() {
  const std::string text = unquoted(value_).value_or("");
  if (key_ == format_.name_key && name_.empty()) {
    if (!accepts(text)) return Progress::Failed;
    name_ = text;
  } else if (key_ == format_.id_key && awaits_id_) {
    id_ = text;
    awaits_id_ = false;
  } else if (key_ == "arguments" && !has_arguments_) {
    arguments_ = value_ == "null" ? "{}" : LiteralReader::convert(text).value_or("");
    has_arguments_ = true;
    if (!arguments_.starts_with('{')) return Progress::Failed;
  } else if (key_ != "type" && !key_.ends_with("id")) {
    return Progress::Failed;
  }
  return Progress::Done;
}

Progress CallReader::read_tagged_key() {
  size_t from = input_.at;
  const Match open = input_.match_after_blanks(key_open_, from);
  if (open == Match::Maybe) return Progress::NeedsMore;
  if (open == Match::No) {
    // A call that breaks off here may have had more arguments to come.
    const Match between = match_between(from);
    const Match end = between == Match::No ? input_.match_after_blanks(close_, from) : between;
    if (end != Match::Yes) return undecided(end);
    if (has_arguments_) arguments_ += '}';
    return complete();
  }
  const std::string& text = input_.text();
  for (size_t end = from; end - from < kMostNameBytes; ++end) {
    if (end == text.size()) return input_.starved();
    for (const Pattern* marker : {&value_open_, &other_value_open_}) {
      size_t next = end;
      const Match match = marker->empty() ? Match::No : input_.match(*marker, next);
      if (match == Match::Maybe) return Progress::NeedsMore;
      if (match == Match::No) continue;
      key_ = trimmed(std::string_view(text).substr(from, end - from));
      if (input_.match_exactly(marker->blanks_after(), next) == Match::Maybe) return Progress::NeedsMore;
      return start_tagged_value(next, marker == &value_open_);
    }
  }
  return Progress::Failed;
}

Progress CallReader::start_tagged_value(size_t from, bool is_string) {
  const Match wrap = format_.wrap_open.empty() ? Match::No : input_.match_exactly(format_.wrap_open, from);
  if (wrap == Match::Maybe) return Progress::NeedsMore;
  wrapped_ = wrap == Match::Yes;
  streams_value_ = wrapped_ || (other_value_open_.empty() ? types().is_always_string(key_) : is_string);
  arguments_ += has_arguments_ ? ", " : "{";
  arguments_ += json_quoted(key_);
  arguments_ += streams_value_ ? ": \"" : ": ";
  has_arguments_ = true;
  value_.clear();
  input_.at = from;
  stage_ = Stage::Value;
  return Progress::Done;
}

// The closing marker counts only before another argument or the end of the call, so a value may quote it.
Match CallReader::match_value_end(size_t& from) const {
  const Pattern& marker = wrapped_ ? wrapped_close_ : value_close_;
  if (input_.match_exactly(marker.blanks_before(), from) == Match::Maybe) return Match::Maybe;
  const Match close = input_.match(marker, from);
  if (close != Match::Yes) return close;
  size_t next = from;
  const Match key = input_.match_after_blanks(key_open_, next);
  return key == Match::No ? match_call_end(from) : key;
}

Progress CallReader::read_tagged_value() {
  for (; input_.at < input_.text().size(); ++input_.at) {
    size_t after = input_.at;
    const Match end = match_value_end(after);
    if (end == Match::Maybe) return Progress::NeedsMore;
    if (end == Match::Yes) {
      if (streams_value_) {
        arguments_ += '"';
      } else {
        arguments_ += other_value_open_.empty()
                          ? types().to_json(key_, value_)
                          : LiteralReader::convert(value_).value_or(json_quoted(value_));
      }
      input_.at = after;
      stage_ = Stage::Key;
      return Progress::Done;
    }
    const std::string_view byte(&input_.text()[input_.at], 1);
    if (streams_value_) {
      append_escaped(arguments_, byte);
    } else {
      value_ += byte;
    }
  }
  return input_.starved();
}

}  // namespace hearth
