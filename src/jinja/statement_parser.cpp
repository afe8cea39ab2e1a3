#include <algorithm>
#include <utility>

#include "base/error.h"
#include "jinja/expression_parser.h"

namespace hearth::jinja {
namespace {

using Type = Node::Type;

class StatementParser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  // Reads statements up to a tag that starts with one of `ends`, and stops at that word.
  const Node* parse_block(std::initializer_list<std::string_view> ends) {
    const Nesting nesting(*this);
    const size_t start = peek().offset;
    Children statements;
    while (peek().type != Lexeme::Type::End) {
      const Lexeme& lexeme = next();
      if (lexeme.type == Lexeme::Type::Text) {
        statements.push_back(output(make_constant(lexeme.offset, keep(lexeme.text))));
        continue;
      }
      if (lexeme.type == Lexeme::Type::OpenOutput) {
        statements.push_back(output(parse_tuple()));
      } else if (std::any_of(ends.begin(), ends.end(), [&](std::string_view end) { return sees(end); })) {
        return make(Type::Block, start, std::move(statements));
      } else {
        statements.push_back(parse_statement());
      }
      close_tag();
    }
    if (ends.size() > 0) fail_at(start, fmt::format("the block that starts here has no '{}'", *ends.begin()));
    return make(Type::Block, start, std::move(statements));
  }

 private:
  const Node* output(const Node* value) { return make(Type::Output, value->offset, {value}); }
  void close_tag() { expect(Lexeme::Type::Close, "the end of the tag"); }

  const Node* parse_body(std::initializer_list<std::string_view> ends) {
    accept(":");
    close_tag();
    return parse_block(ends);
  }

  // A body whose output is a value. No loop outside it can be left from within.
  const Node* parse_captured(std::string_view end, Type type, Children parameters = {}) {
    const size_t loops = std::exchange(loops_, 0);
    const Node* body = parse_body({end});
    loops_ = loops;
    next();
    parameters.insert(parameters.begin(), body);
    return make(type, body->offset, std::move(parameters));
  }

  // Stops before the end of the statement's last tag.
  const Node* parse_statement() {
    const Lexeme& word = expect(Lexeme::Type::Name, "a statement");
    const size_t offset = word.offset;
    if (word.text == "if") return parse_if(offset);
    if (word.text == "for") return parse_for(offset);
    if (word.text == "set") return parse_set(offset);
    if (word.text == "macro") return parse_macro(offset);
    if (word.text == "call") return parse_call(offset);
    if (word.text == "with") return parse_with(offset);
    if (word.text == "filter") return output(parse_filtered_body("endfilter", true));
    if (word.text == "generation") return output(parse_captured("endgeneration", Type::Capture));
    if (word.text == "do") return make(Type::Do, offset, {parse_tuple()});
    if (word.text != "break" && word.text != "continue") {
      fail_at(offset, fmt::format("unexpected tag '{}'", word.text.substr(0, 40)));
    }
    if (loops_ == 0) fail_at(offset, fmt::format("'{}' is outside a loop", word.text));
    return make(word.text == "break" ? Type::Break : Type::Continue, offset);
  }

  const Node* parse_if(size_t offset) {
    Children children;
    do {
      children.push_back(parse_tuple());
      children.push_back(parse_body({"endif", "elif", "else"}));
    } while (accept("elif"));
    if (accept("else")) children.push_back(parse_body({"endif"}));
    next();
    return make(Type::If, offset, std::move(children));
  }

  const Node* parse_name() { return make_named(Type::Name, expect(Lexeme::Type::Name, "a name")); }

  // A name, a namespace's member, or a tuple of targets.
  const Node* parse_target() {
    const Nesting nesting(*this);
    Children targets;
    do {
      const bool nested = accept("(");
      const Node* target = nested ? parse_target() : parse_name();
      if (nested) expect(")");
      if (!nested && accept("."))
        target = make_named(Type::Attribute, expect(Lexeme::Type::Name, "a name"), {target});
      targets.push_back(target);
    } while (accept(","));
    return targets.size() == 1 ? targets[0] : make(Type::Tuple, targets[0]->offset, targets);
  }

  const Node* parse_for(size_t offset) {
    const Node* target = parse_target();
    expect("in");
    const Node* items = parse_tuple(false);
    const Node* filter = accept("if") ? parse_expression() : nullptr;
    ++loops_;
    const Node* body = parse_body({"endfor", "else"});
    --loops_;
    const Node* otherwise = accept("else") ? parse_body({"endfor"}) : nullptr;
    next();
    return make(Type::For, offset, {target, items, body, filter, otherwise});
  }

  // The filters come before the body that is their input, so that node is filled in afterwards.
  const Node* parse_filtered_body(std::string_view end, bool starts_with_filter) {
    Node* input = make(Type::Capture, peek().offset);
    const Node* value = starts_with_filter ? parse_filter(input) : input;
    while (accept("|")) value = parse_filter(value);
    *input = *parse_captured(end, Type::Capture);
    return value;
  }

  const Node* parse_set(size_t offset) {
    const Node* target = parse_target();
    return make(Type::Set, offset,
                {target, accept("=") ? parse_tuple() : parse_filtered_body("endset", false)});
  }

  Children parse_parameters() {
    Children parameters;
    expect("(");
    while (!sees(")")) {
      const Lexeme& name = expect(Lexeme::Type::Name, "a parameter's name");
      parameters.push_back(make_named(Type::Keyword, name, {accept("=") ? parse_expression() : nullptr}));
      if (!accept(",")) break;
    }
    expect(")");
    return parameters;
  }

  const Node* parse_macro(size_t offset) {
    const Lexeme& name = expect(Lexeme::Type::Name, "the macro's name");
    const Node* macro =
        make_named(Type::Macro, name, parse_captured("endmacro", Type::Macro, parse_parameters())->children);
    return make(Type::Set, offset, {make_named(Type::Name, name), macro});
  }

  // The body becomes a macro, passed as the argument `caller`.
  const Node* parse_call(size_t offset) {
    Children parameters = sees("(") ? parse_parameters() : Children();
    const Node* call = parse_expression();
    if (call->type != Type::Call) fail_at(offset, "expected a call after 'call'");
    const Lexeme name{Lexeme::Type::Name, "caller", offset};
    Children children = call->children;
    children.push_back(
        make_named(Type::Keyword, name, {parse_captured("endcall", Type::Macro, std::move(parameters))}));
    return output(make(Type::Call, offset, std::move(children)));
  }

  const Node* parse_with(size_t offset) {
    Children targets;
    Children values;
    while (peek().type != Lexeme::Type::Close) {
      if (!targets.empty()) expect(",");
      targets.push_back(parse_name());
      expect("=");
      values.push_back(parse_expression());
    }
    const Node* assignment =
        make(Type::Set, offset, {make(Type::Tuple, offset, targets), make(Type::Tuple, offset, values)});
    const Node* body = parse_body({"endwith"});
    next();
    return make(Type::Scope, offset, {assignment, body});
  }

  size_t loops_ = 0;
};

}  // namespace

void parse(Program& program) { program.root = StatementParser(program).parse_block({}); }

}  // namespace hearth::jinja
