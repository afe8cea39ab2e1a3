#include <algorithm>

#include "chat/literal_reader.h"
#include "chat/probes.h"
#include "chat/reply_parser.h"
#include "chat/tags.h"
#include "jinja/json_values.h"
#include "jinja/operators.h"

namespace hearth {
namespace {

using namespace probe;

// Each candidate for the start of an object is parsed, so their number is bounded.
constexpr size_t kMostTurnBytes = 4096;
constexpr const char* kAwkward = "Zq-awkward <'\\\n&";

struct Span {
  size_t begin = 0;
  size_t end = 0;
};

// A probe that does not look as expected ends the attempt.
size_t position(std::string_view text, std::string_view part, size_t from = 0) {
  const size_t at = text.find(part, from);
  if (at == kNowhere) fail("the probe lacks {}", part);
  return at;
}

Span locate(std::string_view text, std::string_view part, size_t from = 0) {
  const size_t at = position(text, part, from);
  return {at, at + part.size()};
}

std::string slice(std::string_view text, size_t begin, size_t end) {
  if (end < begin) fail("the probe has its parts in another order");
  return std::string(text.substr(begin, end - begin));
}

class Learner {
 public:
  Learner(ReplyFormat& format, const Capabilities& capabilities, const TurnText& turn_text)
      : format_(format), can_(capabilities), turn_text_(turn_text) {}

  void learn(bool closes_last_turn) {
    const std::string one = turn({call(0, can_)});
    if (!learn_object(one)) learn_header(one);
    const Span span = call_span(one, 0, 0);
    calls_.open = calls_.open_at_start = one.substr(0, span.begin);
    std::string close = one.substr(span.end);
    if (can_.parallel_calls) {
      const std::string two = turn({call(0, can_), call(1, can_)});
      const size_t first_end = call_span(two, 0, 0).end;
      const Span second = call_span(two, 1, first_end);
      calls_.between = slice(two, first_end, second.begin);
      // Some templates forget to close a run of only one call.
      if (two.substr(second.end).starts_with(close)) close = two.substr(second.end);
    }
    if (closes_last_turn) learn_end_of_calls(close);
    calls_.close = without_end(close, 0);
    learn_open_after_content();

    format_.calls = calls_;
    const ToolCall typed = with_arguments(fmt::format(R"({{"{}": "{}", "{}": "{}", "{}": {}}})", kKey, kValue,
                                                      kOtherKey, kNumber, kNumberKey, kNumber));
    if (!parses_back({call(0, can_)}) || !parses_back({typed})) fail("the probes do not parse back");
    format_.calls->parallel =
        can_.parallel_calls && parses_back({call(0, can_), call(1, can_), call(2, can_)});
  }

 private:
  std::string turn(std::vector<ToolCall> calls, const char* content = "") const {
    return turn_text_({Role::Assistant, content, "", std::move(calls)}).substr(0, kMostTurnBytes);
  }

  ToolCall with_arguments(std::string arguments) const {
    ToolCall made = call(0, can_);
    made.arguments = std::move(arguments);
    return made;
  }

  // The innermost literal that opens with `bracket` at or after `from` and covers `inner`. Empty if none
  // does.
  Span literal_around(std::string_view text, Span inner, size_t from, char bracket,
                      std::string* json = nullptr) const {
    ReplyInput input;
    input.add(text, false);
    input.end();
    const LiteralSyntax syntax{Pattern(calls_.raw_quote, {}), bracket == '(',
                               [](size_t) { return Match::Yes; }};
    for (size_t at = inner.begin; at-- > from;) {
      if (text[at] != bracket) continue;
      std::string read;
      input.at = at;
      if (LiteralReader(input, syntax).read(read) != Progress::Done || input.at < inner.end) continue;
      if (json != nullptr) *json = read;
      return {at, std::min(input.at, text.size())};
    }
    return {};
  }

  Span object_span(std::string_view text, size_t index, size_t from, std::string* json = nullptr) const {
    const Span name = locate(text, tool_name(index), from);
    const Span value = locate(text, kValue, from);
    return literal_around(text, {std::min(name.begin, value.begin), std::max(name.end, value.end)}, from, '{',
                          json);
  }

  bool learn_object(const std::string& text) {
    std::string json;
    if (object_span(text, 0, 0, &json).end == 0) return false;
    jinja::Heap heap;
    const jinja::Value object = jinja::parse_value(heap, json, "a probe");
    for (const auto& [key, value] : object.dict->view()) {
      const std::string_view string = value.is(jinja::Kind::String) ? value.text() : "";
      if (string == tool_name(0)) calls_.name_key = key.text();
      if (string == call(0, can_).id) calls_.id_key = key.text();
      const bool holds_arguments = value.is(jinja::Kind::Dict) || contains(string, kValue);
      if (holds_arguments && key.text() != tool_name(0)) calls_.arguments_key = key.text();
    }
    return true;
  }

  // The places of the name and the id, in order, before the first argument.
  std::vector<Span> header_fields(std::string_view text, size_t index, size_t from) const {
    const std::string_view header = text.substr(0, position(text, kKey, from));
    const std::string id = call(index, can_).id;
    std::vector<Span> fields = {locate(header, tool_name(index), from)};
    if (header.find(tool_name(index), fields[0].end) != kNowhere)
      fields.push_back(locate(header, tool_name(index), fields[0].end));
    if (can_.call_ids != Capabilities::CallIds::Named && header.find(id, from) != kNowhere)
      fields.push_back(locate(header, id, from));
    std::sort(fields.begin(), fields.end(),
              [](const Span& left, const Span& right) { return left.begin < right.begin; });
    return fields;
  }

  Span arguments_span(std::string_view text, size_t from) const {
    const Span inner = {position(text, kKey, from), locate(text, kValue, from).end};
    if (calls_.codec == ArgumentCodec::Tagged)
      return {inner.begin - calls_.key_open.size(), inner.end + calls_.value_close.size()};
    return literal_around(text, inner, from, calls_.codec == ArgumentCodec::Python ? '(' : '{');
  }

  void learn_header(const std::string& text) {
    const std::vector<Span> fields = header_fields(text, 0, 0);
    if (!learn_literal_codec(text, fields.back().end)) learn_tags(text, fields.back().end);
    for (size_t index = 0; index < fields.size(); ++index) {
      const size_t next =
          index + 1 < fields.size() ? fields[index + 1].begin : arguments_span(text, fields.back().end).begin;
      const bool is_id = slice(text, fields[index].begin, fields[index].end) != tool_name(0);
      calls_.header.push_back({is_id, slice(text, fields[index].end, next)});
    }
  }

  bool learn_literal_codec(const std::string& text, size_t from) {
    const std::string link = without_blanks(slice(text, locate(text, kKey).end, position(text, kValue)));
    if (link.starts_with('=')) {
      calls_.codec = ArgumentCodec::Python;
      if (contains(awkward_turn(), kAwkward)) calls_.raw_quote = link.substr(1);
    } else if (link.starts_with(':') && !tags_in(link).empty()) {
      calls_.codec = ArgumentCodec::Gemma;
      calls_.raw_quote = link.substr(1);
    }
    if (arguments_span(text, from).end != 0) return true;
    calls_.raw_quote.clear();
    return false;
  }

  std::string awkward_turn() const {
    return turn({with_arguments(fmt::format(R"({{"{}": {}}})", kKey, json_quoted(kAwkward)))});
  }

  // What follows a value either leads to the next key or ends the call. Their common start closes the value.
  void learn_tags(const std::string& one, size_t header_end) {
    calls_.codec = ArgumentCodec::Tagged;
    const std::string text =
        turn({with_arguments(fmt::format(R"({{"{}": "{}", "{}": "{}", "{}": {}}})", kKey, kValue, kOtherKey,
                                         kOtherValue, kNumberKey, kNumber))});
    const auto gap = [&](const char* left, const char* right) {
      const size_t begin = locate(text, left).end;
      return slice(text, begin, position(text, right, begin));
    };
    const std::string to_next_key = gap(kValue, kOtherKey);
    const std::string to_end = one.substr(locate(one, kValue).end);
    const std::vector<std::string_view> tags =
        tags_in(std::string_view(to_next_key).substr(0, common_start(to_next_key, to_end)));
    if (tags.empty()) fail("no tag closes a value");
    calls_.value_close = to_next_key.substr(0, tags.back().data() + tags.back().size() - to_next_key.data());
    calls_.key_open = to_next_key.substr(calls_.value_close.size());
    // The first key may have less whitespace before it.
    const std::string to_first_key = slice(one, header_end, position(one, kKey));
    if (!to_first_key.ends_with(calls_.key_open))
      calls_.key_open.erase(0, leading_blanks(calls_.key_open).size());
    if (trimmed(calls_.key_open).empty() || !to_first_key.ends_with(calls_.key_open))
      fail("no marker opens a key");

    calls_.value_open = gap(kKey, kValue);
    if (gap(kNumberKey, kNumber) != calls_.value_open) calls_.other_value_open = gap(kNumberKey, kNumber);

    const std::string awkward = awkward_turn();
    if (!contains(awkward, kAwkward)) return;
    const Span value = locate(awkward, kAwkward);
    calls_.wrap_open = slice(awkward, locate(awkward, kKey + calls_.value_open).end, value.begin);
    calls_.wrap_close = slice(awkward, value.end, position(awkward, calls_.value_close, value.end));
  }

  Span call_span(std::string_view text, size_t index, size_t from) const {
    if (calls_.header.empty()) return object_span(text, index, from);
    const std::vector<Span> fields = header_fields(text, index, from);
    return {fields[0].begin, arguments_span(text, fields.back().end).end};
  }

  // A last tag that never comes between calls stands where the end of the turn would.
  void learn_end_of_calls(std::string_view close) {
    const std::vector<std::string_view> tags = tags_in(close);
    if (!contains(close, format_.end_of_turn) && !tags.empty() && !contains(calls_.between, tags.back())) {
      format_.end_of_calls = tags.back();
    }
  }

  std::string without_end(const std::string& text, size_t from) const {
    const std::string& end = format_.end_of_calls.empty() ? format_.end_of_turn : format_.end_of_calls;
    return end.empty() ? text : text.substr(0, text.find(end, from));
  }

  void learn_open_after_content() {
    const std::string text = turn({call(0, can_)}, kAnswer);
    if (!contains(text, kValue) || text.find(kAnswer) > text.find(tool_name(0))) return;
    const size_t content_end = locate(text, kAnswer).end;
    calls_.open = slice(text, content_end, call_span(text, 0, content_end).begin);
    // The template may give the content a turn of its own.
    if (!format_.end_of_turn.empty() && contains(calls_.open, format_.end_of_turn))
      calls_.open = calls_.open_at_start;
    const std::string_view content_close = trimmed(format_.content_close);
    if (!content_close.empty() && trimmed(calls_.open).starts_with(content_close)) {
      calls_.open.erase(0, locate(calls_.open, content_close).end);
    }
  }

  bool parses_back(const std::vector<ToolCall>& calls) const {
    const ReplyContext context{std::make_shared<ReplyFormat>(format_), tools()};
    const std::string text = turn(calls);
    const Message parsed = parse_reply(context, without_end(text, text.rfind(kValue)));
    jinja::Heap heap;
    const auto same = [&](const ToolCall& left, const ToolCall& right) {
      return left.name == right.name && equal(heap, jinja::parse_value(heap, left.arguments, "a probe"),
                                              jinja::parse_value(heap, right.arguments, "a probe"));
    };
    return parsed.content.empty() &&
           std::equal(calls.begin(), calls.end(), parsed.tool_calls.begin(), parsed.tool_calls.end(), same);
  }

  ReplyFormat& format_;
  const Capabilities& can_;
  const TurnText& turn_text_;
  CallFormat calls_;
};

}  // namespace

void learn_call_format(ReplyFormat& format, const Capabilities& capabilities, bool closes_last_turn,
                       const TurnText& turn_text) {
  try {
    Learner(format, capabilities, turn_text).learn(closes_last_turn);
  } catch (const Error&) {
    format.calls.reset();
    format.end_of_calls.clear();
  }
}

}  // namespace hearth
