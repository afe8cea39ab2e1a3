#include "service/reply_grammar.h"

#include <algorithm>

#include "base/log.h"
#include "chat/literal_reader.h"
#include "chat/tags.h"
#include "grammar/compile.h"

namespace hearth {
namespace {

using grammar::Arguments;
using grammar::kUnbounded;
using grammar::NodeId;
using Kind = grammar::Node::Kind;

constexpr uint32_t kMostBlanks = 16;
constexpr size_t kMostLoggedKeywords = 8;

std::string_view without_trailing_blanks(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// The first tag of a marker that starts with one, or else all of it.
std::string_view first_part(std::string_view marker) {
  marker = trimmed(marker);
  const std::vector<std::string_view> tags = tags_in(marker);
  return !tags.empty() && tags[0].data() == marker.data() ? tags[0] : marker;
}

// Empty where a call cannot be told from other text by its start. Those calls are left to the parser.
std::string_view call_trigger(const ReplyFormat& format) {
  if (!format.calls || format.channels) return {};
  const std::string_view trigger = first_part(format.calls->open_at_start);
  if (!contains(trigger, "<") && tags_in(trigger).empty()) return {};
  for (const std::string* other :
       {&format.reasoning_open, &format.reasoning_close, &format.content_open, &format.content_close}) {
    if (contains(*other, trigger)) return {};
  }
  return trigger;
}

class Builder {
 public:
  Builder(ReplyGrammar& result, const ReplyContext& context)
      : result_(result),
        grammar_(result.grammar),
        context_(context),
        format_(context.format ? *context.format : ReplyFormat()),
        calls_(format_.calls.value_or(CallFormat())) {
    blanks_ = grammar_.repeat(grammar_.character({{'\t', '\n'}, {' ', ' '}}), 0, kMostBlanks);
    anything_ = grammar_.text(Kind::Text, {grammar_.any_text()});
  }

  void bind_turn(const Constraint& constraint, bool must_call, const std::string& named_tool) {
    const bool in_content = context_.start == ReplyContext::Start::Content;
    std::vector<NodeId> answers;
    NodeId content = 0;
    if (constraint.kind != Constraint::Kind::None) {
      const bool is_schema = constraint.kind == Constraint::Kind::JsonSchema;
      content = (is_schema ? grammar::add_json_schema : grammar::add_gbnf)(grammar_, constraint.text);
      const NodeId open = exact(in_content ? "" : format_.content_open);
      if (!must_call)
        answers.push_back(grammar_.sequence({open, content, exact(trimmed(format_.content_close))}));
    }
    if (format_.calls && !context_.tools.empty()) {
      answers.push_back(
          grammar_.sequence({loose(in_content ? calls_.open : calls_.open_at_start), calls(named_tool)}));
    }
    const NodeId answer = grammar_.choice(std::move(answers));

    // With channels, the reasoning ends at the first part of its closing marker.
    const std::string& close = format_.reasoning_close;
    result_.trigger = format_.channels ? first_part(close) : trimmed(close);
    const std::string rest = close.substr(close.find(result_.trigger) + result_.trigger.size());
    const NodeId breaks = grammar_.repeat(grammar_.literal("\n"), 0, format_.channels ? 0 : 2);
    const NodeId after_close = grammar_.choice({exact(rest), format_.channels ? exact(rest) : breaks});
    result_.after_reasoning = grammar_.sequence({after_close, answer});
    std::vector<NodeId> starts = {answer};
    if (context_.start == ReplyContext::Start::Turn && !format_.reasoning_open.empty()) {
      starts.push_back(
          grammar_.sequence({loose(without_trailing_blanks(format_.reasoning_open)), anything_}));
    }
    result_.from_start = grammar_.sequence({grammar_.choice(std::move(starts))});
    const bool has_answer = grammar_.finish(answer);
    if (constraint.kind != Constraint::Kind::None && !grammar_.nodes[content].productive) {
      fail(
          "nothing can meet the schema or grammar: it contradicts itself, a $ref or recursion never ends, or "
          "a "
          "\"not\" or \"oneOf\" cannot be enforced");
    }
    if (!has_answer) fail("tool_choice requires a call that cannot be written in the model's format");
  }

  bool bind_calls() {
    result_.trigger = call_trigger(format_);
    std::vector<NodeId> rests;
    for (const std::string* open : {&calls_.open_at_start, &calls_.open}) {
      const size_t at = open->find(result_.trigger);
      if (at != kNowhere) rests.push_back(loose(std::string_view(*open).substr(at + result_.trigger.size())));
    }
    return grammar_.finish(grammar_.sequence({grammar_.choice(std::move(rests)), calls(""), anything_}));
  }

 private:
  NodeId optional(NodeId node) { return grammar_.repeat(node, 0, 1); }

  NodeId pattern(Kind kind, std::string_view expression) {
    return grammar_.text(kind, {grammar_.keep(grammar::compile_pattern(expression, grammar_.budget))});
  }

  // A marker, with the tokens that the parser expects. If it is loose, its whitespace and numbers may vary.
  NodeId marker(std::string_view text, bool is_loose) {
    const std::vector<std::string_view> tags = tags_in(text);
    std::vector<NodeId> parts;
    std::string plain;
    const auto add = [&](NodeId node) {
      parts.push_back(grammar_.literal(std::exchange(plain, {})));
      parts.push_back(node);
    };
    while (!text.empty()) {
      const ReplyContext::Marker* token = nullptr;
      for (const ReplyContext::Marker& one : context_.markers) {
        if (text.starts_with(one.text) && (token == nullptr || one.text.size() > token->text.size()))
          token = &one;
      }
      const bool in_tag = std::ranges::any_of(tags, [&](std::string_view tag) {
        return tag.data() <= text.data() && text.data() < tag.data() + tag.size();
      });
      size_t size = 1;
      if (token != nullptr) {
        add(grammar_.marker(token->token));
        size = token->text.size();
      } else if (is_loose && is_blank(text[0])) {
        size = leading_blanks(text).size();
        const NodeId as_written = grammar_.literal(std::string(text.substr(0, size)));
        const bool joins_words =
            !plain.empty() && is_word_byte(plain.back()) && size < text.size() && is_word_byte(text[size]);
        add(in_tag || joins_words || format_.channels ? as_written : grammar_.choice({as_written, blanks_}));
      } else if (is_loose && is_digit(text[0]) && !in_tag) {
        add(pattern(Kind::Text, R"(^\d{1,6}$)"));
        size = std::min(text.find_first_not_of("0123456789"), text.size());
      } else {
        plain += text[0];
      }
      text.remove_prefix(size);
    }
    parts.push_back(grammar_.literal(std::move(plain)));
    return grammar_.sequence(std::move(parts));
  }

  NodeId exact(std::string_view text) { return marker(text, false); }
  NodeId loose(std::string_view text) { return marker(text, true); }

  // What follows the opening marker.
  NodeId calls(const std::string& named_tool) {
    const NodeId more = grammar_.choice({});
    std::vector<NodeId> tools;
    for (const Tool& tool : context_.tools) {
      if (named_tool.empty() || tool.name == named_tool) tools.push_back(call(tool));
    }
    const NodeId one = grammar_.choice(std::move(tools));
    if (stops_at_arguments()) return one;
    const NodeId all = grammar_.sequence({one, more});
    std::vector<NodeId> ends = {loose(without_trailing_blanks(calls_.close))};
    if (calls_.parallel && named_tool.empty())
      ends.push_back(grammar_.sequence({loose(calls_.between), all}));
    grammar_.nodes[more].children = std::move(ends);
    return all;
  }

  // These syntaxes can be bound only by writing values as JSON, which is kept for when a call must be valid.
  bool stops_at_arguments() const {
    return !result_.binds_turn &&
           (calls_.codec == ArgumentCodec::Python || calls_.codec == ArgumentCodec::Gemma);
  }

  NodeId call(const Tool& tool) {
    if (calls_.header.empty()) return object_call(tool);
    std::vector<NodeId> parts;
    for (const CallFormat::Field& field : calls_.header) {
      parts.push_back(field.is_id ? identifier(Kind::Text) : grammar_.literal(tool.name));
      parts.push_back(loose(field.after));
    }
    if (stops_at_arguments()) {
      parts.push_back(grammar_.literal(calls_.codec == ArgumentCodec::Python ? "(" : "{"));
    } else if (calls_.codec == ArgumentCodec::JsonObject) {
      parts.push_back(arguments_of(tool).object);
    } else {
      parts.push_back(calls_.codec == ArgumentCodec::Tagged ? tagged(arguments_of(tool))
                                                            : keywords(arguments_of(tool)));
    }
    return grammar_.sequence(std::move(parts));
  }

  NodeId identifier(Kind kind) {
    if (identifiers_ == nullptr)
      identifiers_ = grammar_.keep(grammar::compile_pattern(R"(^[\w.:-]+$)", grammar_.budget));
    return grammar_.text(kind, {identifiers_, 1, 64});
  }

  NodeId object_call(const Tool& tool) {
    const auto member = [&](const std::string& key, NodeId value) {
      return grammar_.sequence({blanks_, grammar_.literal(json_quoted(key) + ":"), blanks_, value});
    };
    const NodeId comma = grammar_.literal(",");
    const NodeId arguments = arguments_of(tool).object;
    NodeId members =
        calls_.name_key.empty()
            ? member(tool.name, arguments)
            : grammar_.sequence({member(calls_.name_key, grammar_.literal(json_quoted(tool.name))), comma,
                                 member(calls_.arguments_key, arguments)});
    if (!calls_.id_key.empty()) {
      const NodeId id = member(calls_.id_key, identifier(Kind::String));
      members = grammar_.choice({grammar_.sequence({id, comma, members}),
                                 grammar_.sequence({members, optional(grammar_.sequence({comma, id}))})});
    }
    return grammar_.sequence({grammar_.literal("{"), members, blanks_, grammar_.literal("}")});
  }

  // The texts of `rule` that do not hold `end`.
  NodeId raw_text(grammar::TextRule rule, std::string_view end) {
    std::string expression;
    for (const char byte : end)
      expression += is_word_byte(byte) ? std::string{byte} : std::string{'\\', byte};
    const grammar::Automaton holding = grammar::compile_pattern(expression, grammar_.budget);
    const std::array<const grammar::Automaton*, 2> parts = {rule.automaton, &holding};
    const auto label = [](std::span<const int32_t> labels) {
      return labels[0] >= 0 && labels[1] < 0 ? 0 : -1;
    };
    rule.automaton = grammar_.keep(grammar::combine(parts, label, grammar_.budget));
    return grammar_.text(Kind::Text, std::move(rule));
  }

  template <class Write>
  NodeId in_any_order(const Arguments& arguments, const char* separator, Write write) {
    grammar::Node set{.kind = Kind::Set, .rule = grammar_.literal(separator)};
    for (const Arguments::Parameter& parameter : arguments.parameters) {
      set.children.push_back(write(parameter));
      set.required.push_back(parameter.required);
    }
    return grammar_.add(std::move(set));
  }

  NodeId tagged(const Arguments& arguments) {
    const NodeId key_open = loose(calls_.key_open);
    const NodeId close = loose(calls_.value_close);
    const NodeId string_open = exact(calls_.value_open);
    const NodeId other_open = calls_.other_value_open.empty() ? string_open : exact(calls_.other_value_open);
    const std::string_view end = first_part(calls_.value_close);
    // Whitespace before the marker would become part of a string.
    const NodeId string_close =
        grammar_.choice({exact(calls_.value_close), exact(trimmed(calls_.value_close))});
    if (arguments.has_others || arguments.parameters.empty()) {
      const NodeId open = grammar_.choice({string_open, other_open});
      const NodeId any = grammar_.sequence(
          {key_open, identifier(Kind::Text), open, raw_text({grammar_.any_text()}, end), close});
      return grammar_.repeat(any, 0, arguments.has_others ? kUnbounded : 0);
    }
    return in_any_order(arguments, "", [&](const Arguments::Parameter& parameter) {
      std::vector<NodeId> values = {grammar_.sequence({other_open, parameter.json, close})};
      for (const grammar::TextRule& rule : parameter.strings) {
        values.push_back(grammar_.sequence({string_open, raw_text(rule, end), string_close}));
      }
      return grammar_.sequence(
          {key_open, grammar_.literal(parameter.name), grammar_.choice(std::move(values))});
    });
  }

  // (city="Oslo", days=2) or {city:"Oslo",days:2}
  NodeId keywords(const Arguments& arguments) {
    const bool is_python = calls_.codec == ArgumentCodec::Python;
    if (!is_python && arguments.has_others) return arguments.object;
    const NodeId quote = exact(calls_.raw_quote);
    const NodeId list =
        in_any_order(arguments, is_python ? ", " : ",", [&](const Arguments::Parameter& parameter) {
          std::vector<NodeId> values = {parameter.json};
          for (const grammar::TextRule& rule : parameter.strings) {
            values.push_back(calls_.raw_quote.empty()
                                 ? grammar_.text(Kind::String, rule)
                                 : grammar_.sequence({quote, raw_text(rule, calls_.raw_quote), quote}));
          }
          return grammar_.sequence({grammar_.literal(parameter.name + (is_python ? "=" : ":")),
                                    grammar_.choice(std::move(values))});
        });
    return grammar_.sequence(
        {grammar_.literal(is_python ? "(" : "{"), list, grammar_.literal(is_python ? ")" : "}")});
  }

  // No schema of a tool fails a request, so each is tried by itself first. All those trials share a budget.
  Arguments arguments_of(const Tool& tool) {
    std::string_view schema = tool.parameters.empty() ? "{}" : std::string_view(tool.parameters);
    std::string problem;
    grammar::Grammar trial;
    trial.budget = trials_;
    try {
      if (!trial.finish(grammar::add_arguments(trial, schema).object)) problem = "no object can meet it";
    } catch (const Error& error) {
      problem = error.what();
    }
    trials_ = trial.budget;
    result_.steps += std::exchange(grammar_.budget, {}).spent();
    Arguments arguments = grammar::add_arguments(grammar_, problem.empty() ? schema : "{}");
    result_.steps += std::exchange(grammar_.budget, {}).spent();
    if (!problem.empty()) {
      arguments.has_others = true;
      arguments.relaxed = {"its schema is left out: " + problem};
    }
    for (const std::string& line : arguments.relaxed) {
      if (logged_++ < kMostLoggedKeywords)
        log_warning(fmt::format("tool '{:.100}': {:.500}", tool.name, line));
    }
    return arguments;
  }

  ReplyGrammar& result_;
  grammar::Grammar& grammar_;
  const ReplyContext& context_;
  const ReplyFormat format_;
  const CallFormat calls_;
  NodeId blanks_ = 0;
  NodeId anything_ = 0;  // lets a token run on past the end of what is bound
  const grammar::Automaton* identifiers_ = nullptr;
  grammar::Budget trials_;
  size_t logged_ = 0;
};

}  // namespace

std::shared_ptr<const ReplyGrammar> compile_reply_grammar(const ReplyContext& context,
                                                          const Constraint& constraint, bool must_call,
                                                          const std::string& named_tool) {
  const bool has_calls = context.format && context.format->calls && !context.tools.empty();
  if (must_call && context.tools.empty()) fail("tool_choice requires a call, but there are no tools");
  if (must_call && !has_calls)
    fail("tool_choice requires a call, but the chat template has no way to write one");
  const auto result = std::make_shared<ReplyGrammar>();
  result->binds_turn = must_call || constraint.kind != Constraint::Kind::None;
  if (result->binds_turn) {
    Builder(*result, context).bind_turn(constraint, must_call, named_tool);
  } else if (!has_calls || call_trigger(*context.format).empty() || !Builder(*result, context).bind_calls()) {
    return nullptr;
  }
  result->steps += result->grammar.budget.spent();
  for (const ReplyContext::Marker& marker : context.markers) {
    if (marker.text == result->trigger) result->trigger_token = marker.token;
  }
  return result;
}

}  // namespace hearth
