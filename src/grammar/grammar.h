#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/token.h"
#include "grammar/automaton.h"
#include "grammar/numbers.h"

namespace hearth::grammar {

using NodeId = uint32_t;

// The words of an automaton whose length lies within bounds.
struct TextRule {
  const Automaton* automaton = nullptr;
  uint32_t least = 0;
  uint32_t most = kUnbounded;
  // At [r × states + s], the fewest characters, r or more, that complete a word from state s. Empty if the
  // automaton takes every text.
  std::vector<uint32_t> shortest = {};

  bool can_finish(uint32_t state, uint32_t length) const;
};

// The keys of an object. Label i of `keys` has the node's child i as its value.
struct KeyRule {
  std::vector<std::u32string> names;  // of the first labels; the others stand for many keys each
  Automaton keys;
  Automaton required_keys;  // only where matching can come down to them
};

struct Node {
  enum class Kind : uint8_t {
    Choice,    // one of the children; with none, it matches nothing
    Sequence,  // all of them in order
    Repeat,    // the child, `least` to `most` times
    Set,       // the children, none empty, in any order and each at most once, between Literals `rule`
    Literal,   // the bytes in `text`
    Marker,    // the token `rule`, but not its spelling
    Text,      // a word of a TextRule, as UTF-8
    String,    // the same as a JSON string
    Number,
    Array,   // of `least` to `most` items: the children in order, and the last one for all that follow
    Object,  // of `least` to `most` members in any order
  };

  Kind kind = Kind::Choice;
  std::vector<NodeId> children = {};
  uint32_t least = 0;
  uint32_t most = kUnbounded;
  uint32_t rule = 0;                // index into the grammar's rules of the node's kind
  std::string text = {};            // or the name of a GBNF rule
  std::vector<bool> required = {};  // for each child of a Set or an Object
  uint32_t required_count = 0;
  bool productive = false;  // it matches some text
  bool nullable = false;    // it matches the empty text
};

// A graph of nodes. Front ends add to it, and after finish() many threads may read it.
class Grammar {
 public:
  Grammar();
  Grammar(Grammar&&) = default;

  NodeId add(Node node);
  NodeId choice(std::vector<NodeId> children) { return add({Node::Kind::Choice, std::move(children)}); }
  NodeId sequence(std::vector<NodeId> children) { return add({Node::Kind::Sequence, std::move(children)}); }
  NodeId repeat(NodeId body, uint32_t least, uint32_t most) {
    return add({Node::Kind::Repeat, {body}, least, most});
  }
  NodeId literal(std::string bytes) { return add({.kind = Node::Kind::Literal, .text = std::move(bytes)}); }
  NodeId marker(Token token) {
    return add({.kind = Node::Kind::Marker, .rule = static_cast<uint32_t>(token)});
  }
  NodeId character(const Ranges& ranges);
  // `kind` is Text or String.
  NodeId text(Node::Kind kind, TextRule rule);
  NodeId number(NumberRule rule);

  const Automaton* keep(Automaton automaton) { return &automata_.emplace_back(std::move(automaton)); }
  const Automaton* any_text() const { return &automata_.front(); }

  // Cuts off every branch that cannot be completed, so that matching meets no dead end. Fails on left
  // recursion. Returns whether any text matches.
  [[nodiscard]] bool finish(NodeId start);

  std::vector<Node> nodes;
  std::vector<TextRule> text_rules;
  std::vector<NumberRule> number_rules;
  std::vector<KeyRule> key_rules;
  NodeId root = 0;  // a Sequence
  Budget budget;

 private:
  bool is_productive(const Node& node);
  bool is_nullable(const Node& node) const;
  uint32_t most_items(const Node& array) const;
  void mark(bool Node::*flag, const std::function<bool(const Node&)>& holds);
  void prune(Node& node);
  void refuse_left_recursion() const;

  std::deque<Automaton> automata_;
};

}  // namespace hearth::grammar
