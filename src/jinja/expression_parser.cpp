#include "jinja/expression_parser.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"

namespace hearth::jinja {
namespace {

using Type = Node::Type;

struct Spelling {
  std::string_view word;
  Operator operation;
};

constexpr Spelling kComparisons[] = {
    {"==", Operator::Equal},       {"!=", Operator::NotEqual}, {"<", Operator::Less},
    {"<=", Operator::LessOrEqual}, {">", Operator::Greater},   {">=", Operator::GreaterOrEqual},
    {"in", Operator::In},
};
constexpr Spelling kProducts[] = {{"*", Operator::Multiply},
                                  {"/", Operator::Divide},
                                  {"//", Operator::FloorDivide},
                                  {"%", Operator::Modulo}};

std::optional<Operator> operator_of(const Lexeme& lexeme, std::span<const Spelling> table) {
  for (const auto& [word, operation] : table) {
    if (lexeme.type != Lexeme::Type::String && lexeme.text == word) return operation;
  }
  return {};
}

std::string too_deep() {
  return fmt::format("the template nests deeper than the limit of {}", limits::kTemplateDepth);
}

}  // namespace

ExpressionParser::Nesting::Nesting(ExpressionParser& parser) : parser_(parser) {
  if (++parser.depth_ > limits::kTemplateDepth) parser.fail_at(parser.peek().offset, too_deep());
}

ExpressionParser::ExpressionParser(Program& program) : program_(program), lexemes_(scan(program.source)) {
  for (const std::string_view name : {"loop", "caller", "varargs", "kwargs"}) intern(name);
}

const Lexeme& ExpressionParser::next() {
  const Lexeme& lexeme = peek();
  ++at_;
  return lexeme;
}

bool ExpressionParser::sees(std::string_view word, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.type == Lexeme::Type::Name || lexeme.type == Lexeme::Type::Sign) && lexeme.text == word;
}

bool ExpressionParser::accept(std::string_view word) {
  const bool seen = sees(word);
  if (seen) next();
  return seen;
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) fail_expected(fmt::format("'{}'", word));
}

const Lexeme& ExpressionParser::expect(Lexeme::Type type, std::string_view description) {
  if (peek().type != type) fail_expected(description);
  return next();
}

void ExpressionParser::fail_at(size_t offset, std::string_view problem) const {
  fail("{}: {}", describe_position(program_.source, offset), problem);
}

void ExpressionParser::fail_expected(std::string_view description) const {
  fail_at(peek().offset, fmt::format("expected {}, not '{}'", description, peek().text.substr(0, 40)));
}

Node* ExpressionParser::make(Type type, size_t offset, Children children) {
  size_t height = 0;
  for (const Node* child : children) height = std::max(height, child != nullptr ? child->height : 0);
  if (type < Type::Capture && ++height > limits::kTemplateDepth) fail_at(offset, too_deep());
  return &program_.nodes.emplace_back(
      Node{.type = type, .offset = offset, .height = height, .children = std::move(children)});
}

Node* ExpressionParser::make_constant(size_t offset, const Value& value) {
  Node* node = make(Type::Constant, offset);
  node->value = value;
  return node;
}

Node* ExpressionParser::make_named(Type type, const Lexeme& name, Children children) {
  Node* node = make(type, name.offset, std::move(children));
  node->symbol = intern(name.text);
  node->value = Value::trusted(program_.symbols[node->symbol]);
  return node;
}

Value ExpressionParser::keep(std::string text) {
  return Value::trusted(program_.strings.emplace_back(std::move(text)));
}

uint32_t ExpressionParser::intern(std::string_view name) {
  if (const auto known = symbols_.find(name); known != symbols_.end()) return known->second;
  const auto symbol = static_cast<uint32_t>(program_.symbols.size());
  symbols_[program_.symbols.emplace_back(keep(std::string(name)).text())] = symbol;
  return symbol;
}

const Node* ExpressionParser::parse_tuple(bool with_conditional) {
  Children items;
  do {
    if (!items.empty() && (peek().type == Lexeme::Type::Close || sees(")"))) break;
    items.push_back(with_conditional ? parse_expression() : parse_or());
    if (items.size() == 1 && !sees(",")) return items[0];
  } while (accept(","));
  return make(Type::Tuple, items[0]->offset, items);
}

const Node* ExpressionParser::parse_expression() {
  const Nesting nesting(*this);
  const Node* node = parse_or();
  while (sees("if")) {
    const size_t offset = next().offset;
    const Node* condition = parse_or();
    node = make(Type::Conditional, offset, {condition, node, accept("else") ? parse_expression() : nullptr});
  }
  return node;
}

// A run of one operator is one node, so that a long run does not nest.
const Node* ExpressionParser::parse_run(Type type, std::string_view word,
                                        const Node* (ExpressionParser::*parse_operand)()) {
  const Node* first = (this->*parse_operand)();
  if (!sees(word)) return first;
  const size_t offset = peek().offset;
  Children operands = {first};
  while (accept(word)) operands.push_back((this->*parse_operand)());
  return make(type, offset, std::move(operands));
}

const Node* ExpressionParser::make_binary(Operator operation, size_t offset, const Node* left,
                                          const Node* right) {
  Node* node = make(Type::Binary, offset, {left, right});
  node->operation = operation;
  return node;
}

const Node* ExpressionParser::parse_or() { return parse_run(Type::Or, "or", &ExpressionParser::parse_and); }
const Node* ExpressionParser::parse_and() {
  return parse_run(Type::And, "and", &ExpressionParser::parse_not);
}

const Node* ExpressionParser::parse_not() {
  if (!sees("not")) return parse_comparison();
  const Nesting nesting(*this);
  const size_t offset = next().offset;
  return make(Type::Not, offset, {parse_not()});
}

// `a < b < c` means `a < b and b < c`.
const Node* ExpressionParser::parse_comparison() {
  const Node* left = parse_sum();
  Children links;
  for (;;) {
    std::optional<Operator> operation = operator_of(peek(), kComparisons);
    if (sees("not") && sees("in", 1) && accept("not")) operation = Operator::NotIn;
    if (!operation) break;
    const size_t offset = next().offset;
    const Node* right = parse_sum();
    links.push_back(make_binary(*operation, offset, left, right));
    left = right;
  }
  if (links.empty()) return left;
  return links.size() == 1 ? links[0] : make(Type::And, links[0]->offset, links);
}

const Node* ExpressionParser::parse_sum() {
  Children terms = {parse_concatenation()};
  const auto total = [&] { return terms.size() == 1 ? terms[0] : make(Type::Sum, terms[0]->offset, terms); };
  while (sees("+") || sees("-")) {
    const Lexeme& sign = next();
    const Node* right = parse_concatenation();
    if (sign.text == "+") {
      terms.push_back(right);
    } else {
      terms = {make_binary(Operator::Subtract, sign.offset, total(), right)};
    }
  }
  return total();
}

const Node* ExpressionParser::parse_concatenation() {
  return parse_run(Type::Concatenate, "~", &ExpressionParser::parse_product);
}

const Node* ExpressionParser::parse_product() {
  const Node* node = parse_power();
  while (const std::optional<Operator> operation = operator_of(peek(), kProducts)) {
    const size_t offset = next().offset;
    node = make_binary(*operation, offset, node, parse_power());
  }
  return node;
}

const Node* ExpressionParser::parse_power() {
  const Node* node = parse_filtered();
  while (sees("**")) {
    const size_t offset = next().offset;
    node = make_binary(Operator::Power, offset, node, parse_filtered());
  }
  return node;
}

const Node* ExpressionParser::parse_signed() {
  if (!sees("-") && !sees("+")) return parse_postfix(parse_primary());
  const Nesting nesting(*this);
  const Lexeme& sign = next();
  const Node* zero = make_constant(sign.offset, Value::number(0));
  return make_binary(sign.text == "-" ? Operator::Subtract : Operator::Add, sign.offset, zero,
                     parse_signed());
}

const Node* ExpressionParser::parse_filtered() {
  const Node* node = parse_signed();
  while (sees("|") || sees("is")) node = next().text == "|" ? parse_filter(node) : parse_test(node);
  return node;
}

const Node* ExpressionParser::parse_filter(const Node* input) {
  const Lexeme& name = expect(Lexeme::Type::Name, "a filter's name");
  Children children = {input};
  if (sees("(")) parse_arguments(children);
  Node* node = make_named(Type::Builtin, name, std::move(children));
  node->builtin = find_filter(name.text);
  return node;
}

const Node* ExpressionParser::parse_test(const Node* input) {
  const bool negated = accept("not");
  const Lexeme& name = expect(Lexeme::Type::Name, "a test's name");
  Children children = {input};
  const bool sees_operand = peek().type >= Lexeme::Type::Name && peek().type <= Lexeme::Type::Float;
  if (sees("(")) {
    parse_arguments(children);
  } else if (sees("[") || sees("{") ||
             (sees_operand && !sees("else") && !sees("or") && !sees("and") && !sees("if"))) {
    children.push_back(parse_postfix(parse_primary()));
  }
  Node* node = make_named(Type::Builtin, name, std::move(children));
  node->builtin = find_test(name.text);
  return negated ? make(Type::Not, name.offset, {node}) : node;
}

const Node* ExpressionParser::parse_postfix(const Node* node) {
  for (;;) {
    const size_t offset = peek().offset;
    if (accept("[")) {
      node = parse_subscript(node, offset);
    } else if (sees("(")) {
      Children children = {node};
      parse_arguments(children);
      node = make(Type::Call, node->offset, std::move(children));
    } else if (!accept(".")) {
      return node;
    } else if (peek().type == Lexeme::Type::Integer) {
      node = make(Type::Item, offset, {node, parse_number()});
    } else {
      Node* attribute = make_named(Type::Attribute, expect(Lexeme::Type::Name, "a member's name"), {node});
      for (const Kind kind : {Kind::String, Kind::List, Kind::Dict, Kind::Loop}) {
        attribute->names_method |= find_method(kind, attribute->value.text()) != nullptr;
      }
      node = attribute;
    }
  }
}

const Node* ExpressionParser::parse_subscript(const Node* object, size_t offset) {
  Children children = {object};
  do {
    children.push_back(sees(":") || (sees("]") && children.size() > 1) ? nullptr : parse_expression());
  } while (children.size() < 4 && accept(":"));
  expect("]");
  if (children.size() == 2) return make(Type::Item, offset, std::move(children));
  children.resize(4);
  return make(Type::Slice, offset, std::move(children));
}

void ExpressionParser::parse_arguments(Children& children) {
  expect("(");
  while (!sees(")")) {
    if (peek().type == Lexeme::Type::Name && sees("=", 1)) {
      const Lexeme& name = next();
      next();
      children.push_back(make_named(Type::Keyword, name, {parse_expression()}));
    } else if (sees("*") || sees("**")) {
      const size_t offset = next().offset;
      children.push_back(make(Type::Spread, offset, {parse_expression()}));
    } else {
      children.push_back(parse_expression());
    }
    if (!accept(",")) break;
  }
  expect(")");
}

const Node* ExpressionParser::parse_number() {
  const Lexeme& number = next();
  const char* begin = number.text.data();
  const char* end = begin + number.text.size();
  Value value = number.type == Lexeme::Type::Float ? Value::floating(0) : Value::number(0);
  const auto result = value.is(Kind::Float) ? std::from_chars(begin, end, value.real)
                                            : std::from_chars(begin, end, value.integer);
  if (result.ec != std::errc()) fail_at(number.offset, "this number does not fit in 64 bits");
  return make_constant(number.offset, value);
}

const Node* ExpressionParser::parse_brackets() {
  const size_t offset = peek().offset;
  if (accept("(")) {
    const Node* node = sees(")") ? make(Type::Tuple, offset) : parse_tuple();
    expect(")");
    return node;
  }
  const bool is_dict = accept("{");
  if (!is_dict && !accept("[")) fail_expected("an expression");
  const std::string_view close = is_dict ? "}" : "]";
  Children children;
  while (!sees(close)) {
    children.push_back(parse_expression());
    if (is_dict) {
      expect(":");
      children.push_back(parse_expression());
    }
    if (!accept(",")) break;
  }
  expect(close);
  return make(is_dict ? Type::Dict : Type::List, offset, std::move(children));
}

const Node* ExpressionParser::parse_primary() {
  const Lexeme& first = peek();
  if (first.type == Lexeme::Type::Integer || first.type == Lexeme::Type::Float) return parse_number();
  if (first.type == Lexeme::Type::String) {
    std::string text;
    while (peek().type == Lexeme::Type::String) text += next().text;
    return make_constant(first.offset, keep(std::move(text)));
  }
  if (first.type != Lexeme::Type::Name) return parse_brackets();
  if (accept("true") || accept("True")) return make_constant(first.offset, Value::boolean(true));
  if (accept("false") || accept("False")) return make_constant(first.offset, Value::boolean(false));
  if (accept("none") || accept("None")) return make_constant(first.offset, Value::none());
  return make_named(Type::Name, next());
}

}  // namespace hearth::jinja
