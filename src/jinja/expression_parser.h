#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "jinja/lexer.h"
#include "jinja/syntax.h"

namespace hearth::jinja {

// A cursor over a template's lexemes that reads expressions, with Jinja's precedence.
class ExpressionParser {
 public:
  explicit ExpressionParser(Program& program);

 protected:
  using Children = std::vector<const Node*>;

  // Counts one level of recursion for as long as it lives.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser);
    ~Nesting() { --parser_.depth_; }

   private:
    ExpressionParser& parser_;
  };

  const Lexeme& peek(size_t ahead = 0) const { return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)]; }
  const Lexeme& next();
  // These match a name or a sign.
  bool sees(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  const Lexeme& expect(Lexeme::Type type, std::string_view description);
  [[noreturn]] void fail_at(size_t offset, std::string_view problem) const;
  [[noreturn]] void fail_expected(std::string_view description) const;

  Node* make(Node::Type type, size_t offset, Children children = {});
  Node* make_constant(size_t offset, const Value& value);
  // A node whose value and symbol are `name`.
  Node* make_named(Node::Type type, const Lexeme& name, Children children = {});
  Value keep(std::string text);

  // One expression, or several with commas as a tuple.
  const Node* parse_tuple(bool with_conditional = true);
  const Node* parse_expression();
  const Node* parse_primary();
  const Node* parse_postfix(const Node* node);
  // The filter whose name is next.
  const Node* parse_filter(const Node* input);

 private:
  uint32_t intern(std::string_view name);
  const Node* parse_run(Node::Type type, std::string_view word,
                        const Node* (ExpressionParser::*parse_operand)());
  const Node* make_binary(Operator operation, size_t offset, const Node* left, const Node* right);
  const Node* parse_or();
  const Node* parse_and();
  const Node* parse_not();
  const Node* parse_comparison();
  const Node* parse_sum();
  const Node* parse_concatenation();
  const Node* parse_product();
  const Node* parse_power();
  const Node* parse_signed();
  const Node* parse_filtered();
  const Node* parse_test(const Node* input);
  const Node* parse_subscript(const Node* object, size_t offset);
  const Node* parse_number();
  const Node* parse_brackets();
  void parse_arguments(Children& children);

  Program& program_;
  std::vector<Lexeme> lexemes_;
  std::unordered_map<std::string_view, uint32_t> symbols_;
  size_t at_ = 0;
  size_t depth_ = 0;
};

}  // namespace hearth::jinja
