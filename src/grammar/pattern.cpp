#include <algorithm>
#include <map>

#include "grammar/automaton.h"
#include "grammar/scanner.h"

namespace hearth::grammar {
namespace {

struct Expression {
  enum class Kind : uint8_t { Characters, Sequence, Choice, Repeat, Begin, End };
  Kind kind;
  Ranges characters = {};
  std::vector<Expression> parts = {};
  Scanner::Bounds bounds = {};
};
using Kind = Expression::Kind;

class Parser : Scanner {
 public:
  explicit Parser(std::string_view pattern) : Scanner{decode_utf8(pattern)} {}

  Expression parse() {
    Expression whole = choice(0);
    if (!ended()) refuse("has an unmatched )");
    return whole;
  }

 private:
  [[noreturn]] void refuse(const char* problem) const { fail("the pattern {} at character {}", problem, at); }

  Expression choice(size_t depth) {
    if (depth > limits::kGrammarDepth)
      fail("the pattern nests deeper than the limit of {}", limits::kGrammarDepth);
    Expression result{Kind::Choice};
    do {
      Expression sequence{Kind::Sequence};
      while (!ended() && peek() != '|' && peek() != ')') sequence.parts.push_back(repeated(atom(depth)));
      result.parts.push_back(std::move(sequence));
    } while (take(U"|"));
    return result;
  }

  Expression repeated(Expression body) {
    const std::optional<Bounds> bounds = take_quantifier();
    if (!bounds) return body;
    if (body.kind == Kind::Begin || body.kind == Kind::End) refuse("repeats an anchor");
    if (bounds->least > bounds->most) refuse("has its repeat counts out of order");
    take(U"?");  // being lazy changes which match is found, not whether one is
    Expression result{.kind = Kind::Repeat, .bounds = *bounds};
    result.parts.push_back(std::move(body));
    return result;
  }

  Expression atom(size_t depth) {
    if (take_quantifier()) refuse("has nothing to repeat");
    if (take(U"^")) return {Kind::Begin};
    if (take(U"$")) return {Kind::End};
    if (take(U"(")) return group(depth);
    if (take(U"."))
      return {Kind::Characters, normalized({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}, true)};
    return {Kind::Characters, take(U"[") ? bracket() : normalized(member(false))};
  }

  Expression group(size_t depth) {
    if (take(U"?=") || take(U"?!") || take(U"?<=") || take(U"?<!")) refuse("has a lookaround");
    if (take(U"?<") || take(U"?P<")) {
      while (!ended() && !take(U">")) ++at;
    } else if (take(U"?") && !take(U":")) {
      refuse("has a flag");
    }
    Expression inner = choice(depth + 1);
    if (!take(U")")) refuse("lacks a )");
    return inner;
  }

  Ranges bracket() {
    const bool inverted = take(U"^");
    const auto is_single = [](const Ranges& set) { return set.size() == 1 && set[0].first == set[0].last; };
    Ranges all;
    while (!take(U"]")) {
      Ranges set = member(true);
      if (is_single(set) && peek(1) != ']' && take(U"-")) {
        const Ranges end = member(true);
        if (!is_single(end)) {
          all.push_back({'-', '-'});
          all.insert(all.end(), end.begin(), end.end());
        } else if (end[0].last < set[0].first) {
          refuse("has a range out of order");
        } else {
          set[0].last = end[0].last;
        }
      }
      all.insert(all.end(), set.begin(), set.end());
    }
    return normalized(std::move(all), inverted);
  }

  char32_t next() {
    if (ended()) refuse("ends too soon");
    return text[at++];
  }

  // One character, or a class such as \d.
  Ranges member(bool in_bracket) {
    char32_t character = next();
    if (character != '\\') return {{character, character}};
    character = next();
    if (character == 'd' || character == 'D') return normalized({{'0', '9'}}, character == 'D');
    if (character == 'w' || character == 'W') {
      return normalized({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}, character == 'W');
    }
    if (character == 's' || character == 'S') {
      Ranges blanks = {{'\t', '\r'}, {0x2000, 0x200A}};
      for (const char32_t blank : std::u32string_view(U" \u00A0\u1680\u2028\u2029\u202F\u205F\u3000\uFEFF")) {
        blanks.push_back({blank, blank});
      }
      return normalized(std::move(blanks), character == 'S');
    }
    character = character == 'b' && in_bracket ? U'\b' : escaped(character);
    return {{character, character}};
  }

  char32_t escaped(char32_t letter) {
    if (const size_t index = std::u32string_view(U"tnvfr").find(letter); index < 5) return '\t' + index;
    if (letter == '0') return 0;
    if (letter == 'x' || letter == 'u') {
      const std::optional<char32_t> unit = take_hex(letter == 'x' ? 2 : 4);
      if (!unit) refuse("has a bad hexadecimal escape");
      const size_t before = at;
      const char32_t low = *unit >> 10 == 0x36 && take(U"\\u") ? take_hex(4).value_or(0) : 0;
      if (low >> 10 == 0x37) return 0x10000 + ((*unit & 0x3FF) << 10) + (low & 0x3FF);
      at = before;
      return *unit;
    }
    if (letter < 0x80 && std::isalnum(static_cast<int>(letter)) != 0) {
      fail("the pattern has the escape \\{} at character {}", static_cast<char>(letter), at);
    }
    return letter;
  }
};

// Thompson's construction, and then the subset construction.
class Builder {
 public:
  explicit Builder(Budget& budget) : budget_(budget) {}

  Automaton build(const Expression& expression) {
    add({Kind::Characters, &anything_, {kMatched}});
    const uint32_t start = add({Kind::Choice});
    const uint32_t body = lower(expression, kMatched);
    const uint32_t skip = add({Kind::Characters, &anything_, {start}});
    steps_[start].next = {body, skip};
    seen_.resize(steps_.size() * 2);

    std::map<Subset, uint32_t> numbers;
    std::vector<const Subset*> subsets = {&numbers.emplace(closure({start}, true), 0).first->first};
    Automaton result;
    for (size_t state = 0; state < subsets.size(); ++state) {
      const auto& [accepts, members] = *subsets[state];
      result.add_state(accepts ? 0 : Automaton::kRejects);
      for (char32_t first = 0; first <= kLastCharacter;) {
        char32_t last = kLastCharacter;
        std::vector<uint32_t> targets = move(members, first, last);
        if (!targets.empty()) {
          const auto [entry, added] = numbers.try_emplace(closure(std::move(targets), false), subsets.size());
          if (added) subsets.push_back(&entry->first);
          result.add_edge({first, last}, entry->second);
        }
        first = last + 1;
      }
    }
    result.finish();
    return result;
  }

 private:
  static constexpr uint32_t kMatched = 0;  // the step that takes whatever follows a match

  struct Step {
    Kind kind;
    const Ranges* characters = nullptr;
    std::vector<uint32_t> next = {};
  };
  // Whether the text may end here, and the steps that wait for a character.
  using Subset = std::pair<bool, std::vector<uint32_t>>;

  uint32_t add(Step step) {
    budget_.spend(4);
    steps_.push_back(std::move(step));
    return steps_.size() - 1;
  }

  // Returns the first step of `expression` followed by `next`.
  uint32_t lower(const Expression& expression, uint32_t next) {
    budget_.spend(1);
    if (expression.kind == Kind::Sequence) {
      for (size_t part = expression.parts.size(); part-- > 0;) next = lower(expression.parts[part], next);
      return next;
    }
    if (expression.kind == Kind::Repeat) return lower_repeat(expression.parts[0], expression.bounds, next);
    if (expression.kind != Kind::Choice) return add({expression.kind, &expression.characters, {next}});
    Step fork{Kind::Choice};
    for (const Expression& part : expression.parts) fork.next.push_back(lower(part, next));
    return add(std::move(fork));
  }

  uint32_t lower_repeat(const Expression& body, Scanner::Bounds bounds, uint32_t exit) {
    uint32_t next = exit;
    if (bounds.most == kUnbounded) {
      next = add({Kind::Choice});
      const uint32_t again = lower(body, next);
      steps_[next].next = {again, exit};
    } else {
      for (uint32_t count = bounds.least; count < bounds.most; ++count) {
        next = add({Kind::Choice, nullptr, {lower(body, next), exit}});
      }
    }
    for (uint32_t count = 0; count < bounds.least; ++count) next = lower(body, next);
    return next;
  }

  // Where the character `first` leads. Lowers `last` to the last character that leads to the same steps.
  std::vector<uint32_t> move(const std::vector<uint32_t>& members, char32_t first, char32_t& last) {
    budget_.spend(1 + members.size() / 4);
    std::vector<uint32_t> targets;
    for (const uint32_t member : members) {
      const Ranges& ranges = *steps_[member].characters;
      const auto range = std::ranges::lower_bound(ranges, first, {}, &Range::last);
      if (range == ranges.end()) continue;
      if (range->first <= first) targets.push_back(steps_[member].next[0]);
      last = std::min<char32_t>(last, range->first <= first ? range->last : range->first - 1);
    }
    return targets;
  }

  Subset closure(std::vector<uint32_t> pending, bool at_begin) {
    Subset subset;
    ++visit_;
    for (uint32_t& step : pending) step *= 2;  // the low bit says that a $ has been passed
    while (!pending.empty()) {
      const uint32_t item = pending.back();
      pending.pop_back();
      if (std::exchange(seen_[item], visit_) == visit_) continue;
      budget_.spend(1);
      if (item == kMatched * 2) return {true, {kMatched}};
      subset.first |= item / 2 == kMatched;
      const Step& step = steps_[item / 2];
      const uint32_t past_end = step.kind == Kind::End ? 1 : item % 2;
      if (step.kind == Kind::Characters) {
        if (past_end == 0) subset.second.push_back(item / 2);
      } else if (step.kind != Kind::Begin || at_begin) {
        for (const uint32_t next : step.next) pending.push_back(next * 2 + past_end);
      }
    }
    std::ranges::sort(subset.second);
    return subset;
  }

  Budget& budget_;
  const Ranges anything_ = normalized({}, true);
  std::vector<Step> steps_;
  std::vector<uint32_t> seen_;
  uint32_t visit_ = 0;
};

}  // namespace

Automaton compile_pattern(std::string_view pattern, Budget& budget) {
  budget.spend(pattern.size() * 8);
  return Builder(budget).build(Parser(pattern).parse());
}

}  // namespace hearth::grammar
