#include <map>

#include "grammar/compile.h"
#include "grammar/scanner.h"
#include "tokenizer/unicode.h"

namespace hearth::grammar {
namespace {

bool is_name_character(char32_t character) {
  return character == '-' || character == '_' ||
         (character < 0x80 && std::isalnum(static_cast<int>(character)) != 0);
}

class Parser : Scanner {
 public:
  Parser(Grammar& grammar, std::string_view source) : Scanner{decode_utf8(source)}, grammar_(grammar) {}

  NodeId parse() {
    take(U"\uFEFF");
    for (skip_blanks(); !ended(); skip_blanks()) {
      const std::string name = take_name();
      skip_blanks();
      if (name.empty() || !take(U"::=")) refuse("expected a rule, as in: name ::= \"text\"");
      const NodeId id = rule(name);
      const NodeId body = choice(0);
      grammar_.nodes[id].children = {body};  // as in llama.cpp, the last definition counts
    }
    if (!rules_.contains("root")) fail("the grammar has no rule named 'root'");
    for (const auto& [name, id] : rules_) {
      if (grammar_.nodes[id].children.empty())
        fail("the grammar uses the rule '{:.100}' but does not define it", name);
    }
    return rule("root");
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    const std::u32string_view before = std::u32string_view(text).substr(0, at);
    fail("the grammar is wrong at line {}, column {}: {}", std::ranges::count(before, U'\n') + 1,
         at - (before.rfind('\n') + 1) + 1, problem);
  }

  void skip_blanks() {
    for (bool in_comment = false; !ended(); ++at) {
      in_comment = peek() == '#' || (in_comment && peek() != '\n' && peek() != '\r');
      if (!in_comment && peek() != ' ' && (peek() < '\t' || peek() > '\r')) return;
    }
  }

  std::string take_name() {
    std::string name;
    while (is_name_character(peek())) name += static_cast<char>(text[at++]);
    return name;
  }

  NodeId rule(const std::string& name) {
    const auto [entry, added] = rules_.try_emplace(name);
    if (added) entry->second = grammar_.add({.text = name});
    return entry->second;
  }

  bool starts_rule() {
    const size_t begin = at;
    const bool named = !take_name().empty();
    skip_blanks();
    const bool found = named && take(U"::=");
    at = begin;
    return found;
  }

  NodeId choice(size_t depth) {
    if (depth > limits::kGrammarDepth)
      refuse(fmt::format("it nests deeper than the limit of {}", limits::kGrammarDepth));
    std::vector<NodeId> branches;
    do {
      std::vector<NodeId> items;
      for (skip_blanks(); !ended() && peek() != '|' && peek() != ')' && !starts_rule(); skip_blanks()) {
        items.push_back(repeated(item(depth)));
      }
      branches.push_back(items.size() == 1 ? items[0] : grammar_.sequence(std::move(items)));
    } while (take(U"|"));
    return branches.size() == 1 ? branches[0] : grammar_.choice(std::move(branches));
  }

  NodeId repeated(NodeId body) {
    while (true) {
      skip_blanks();
      const std::optional<Bounds> bounds = take_quantifier();
      if (!bounds) return body;
      if (bounds->least > bounds->most) refuse("the repeat counts are out of order");
      body = grammar_.repeat(body, bounds->least, bounds->most);
    }
  }

  NodeId item(size_t depth) {
    if (take(U"\"")) return quoted();
    if (take(U"[")) return bracket();
    if (take(U".")) return grammar_.character(normalized({}, true));
    if (take(U"(")) {
      const NodeId inner = choice(depth + 1);
      if (!take(U")")) refuse("expected )");
      return inner;
    }
    if (peek() == '<' || peek() == '!') refuse("tokens such as <think> or <[100]> are not supported");
    if (!is_name_character(peek())) refuse("expected a name, a string, a character class or (");
    return rule(take_name());
  }

  NodeId quoted() {
    std::string bytes;
    while (!take(U"\"")) {
      const char32_t code = character();
      if (code >> 11 == 0x1B) refuse("a surrogate is not a character; use \\U and eight digits");
      tokenizer::append_character(bytes, code);
    }
    return grammar_.literal(std::move(bytes));
  }

  NodeId bracket() {
    const bool inverted = take(U"^");
    Ranges ranges;
    while (!take(U"]")) {
      const char32_t first = character();
      ranges.push_back({first, peek(1) != ']' && take(U"-") ? character() : first});
      if (ranges.back().last < first) refuse("the range is out of order");
    }
    return grammar_.character(normalized(std::move(ranges), inverted));
  }

  char32_t character() {
    const bool escaped = take(U"\\");
    if (ended()) refuse("the text ends inside a string or a character class");
    const char32_t letter = text[at++];
    if (!escaped || std::u32string_view(U"\\\"[]-^/'").find(letter) != std::u32string_view::npos)
      return letter;
    if (letter == 't') return '\t';
    if (letter == 'n') return '\n';
    if (letter == 'r') return '\r';
    const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    const char32_t code = digits == 0 ? kUnbounded : take_hex(digits).value_or(kUnbounded);
    if (code > kLastCharacter) refuse("this escape is not valid");
    return code;
  }

  Grammar& grammar_;
  std::map<std::string, NodeId> rules_;
};

}  // namespace

NodeId add_gbnf(Grammar& grammar, std::string_view text) {
  if (text.size() > limits::kGrammarBytes) {
    fail("the grammar has {} bytes, over the limit of {}", text.size(), limits::kGrammarBytes);
  }
  return Parser(grammar, text).parse();
}

Grammar compile_gbnf(std::string_view text) {
  Grammar grammar;
  if (!grammar.finish(add_gbnf(grammar, text))) fail("no text matches the grammar; let each recursion end");
  return grammar;
}

}  // namespace hearth::grammar
