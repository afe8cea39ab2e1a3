#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "jinja/builtins.h"
#include "jinja/operators.h"

namespace hearth::jinja {

// An expression or a statement. The comments list the children; one in brackets may be null.
struct Node {
  enum class Type : uint8_t {
    Constant,
    Name,
    List,         // items
    Tuple,        // items
    Dict,         // key, value, key, value...
    Attribute,    // object; `value` is the name
    Item,         // object, key
    Slice,        // object, [start], [stop], [step]
    Call,         // callee, arguments
    Builtin,      // the filtered or tested value, arguments; `value` is the name
    Keyword,      // the value of the argument or [default] of the parameter that `value` and `symbol` name
    Spread,       // the list after * or the dict after ** among arguments
    Not,          // operand
    And,          // operands
    Or,           // operands
    Conditional,  // condition, value, [other value]
    Binary,       // left, right
    Sum,          // the operands of a run of +
    Concatenate,  // the operands of a run of ~
    Capture,      // body; its output is the value
    Macro,        // body, a Keyword for each parameter; the value is the macro

    Block,   // statements
    Output,  // expression
    If,      // condition, body, condition, body..., and an else body if their number is odd
    For,     // target, items, body, [filter], [else body]
    Set,     // target, value
    Scope,   // statements, with variables of their own
    Do,      // expression
    Break,
    Continue,
  };

  Type type = Type::Constant;
  Operator operation = Operator::Add;
  bool names_method = false;  // of an Attribute: some type has a method of this name
  uint32_t symbol = 0;        // a position in Program::symbols
  size_t offset = 0;          // in the source
  size_t height = 1;
  Value value = {};
  const Builtin* builtin = nullptr;  // null if unknown, which is an error only when it runs
  std::vector<const Node*> children = {};
};

// Names that the interpreter binds itself are the first symbols.
enum Symbol : uint32_t { kLoopSymbol, kCallerSymbol, kVarargsSymbol, kKwargsSymbol };

struct Program {
  std::string source;
  std::deque<std::string> strings;  // what the nodes' values point to
  std::deque<Node> nodes;
  std::vector<std::string_view> symbols;
  const Node* root = nullptr;
};

// Fills in `program` from its source.
void parse(Program& program);

}  // namespace hearth::jinja
