#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "grammar/budget.h"

namespace hearth::grammar {

constexpr uint32_t kUnbounded = UINT32_MAX;
constexpr char32_t kLastCharacter = 0x10FFFF;

struct Range {
  char32_t first;
  char32_t last;
  auto operator<=>(const Range&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};
using Ranges = std::vector<Range>;

// The same characters, or all the others, as sorted and disjoint ranges without surrogates.
Ranges normalized(Ranges ranges, bool inverted = false);

// Fails unless `text` is UTF-8.
std::u32string decode_utf8(std::string_view text);

// The characters that stand for themselves in a JSON string and end no line. Most tokens hold no others.
constexpr Range kPlainCharacters[] = {
    {0x20, 0x21}, {0x23, 0x5B}, {0x5D, 0x2027}, {0x202A, 0xD7FF}, {0xE000, kLastCharacter}};

// A deterministic automaton over code points. It starts in state 0.
struct Automaton {
  static constexpr int32_t kRejects = -1;

  struct Edge {
    char32_t first;
    char32_t last;
    uint32_t target;
  };

  struct State {
    uint32_t edges_begin = 0;
    uint32_t edges_end = 0;
    int32_t label = kRejects;  // of the words that end here
    // finish() fills in the rest.
    uint32_t words = 0;              // that can be completed from here, up to kUnbounded
    uint32_t shortest = kUnbounded;  // of those
    bool open = false;               // any plain text may follow
  };

  std::vector<State> states;
  std::vector<Edge> edges;

  // States are added in order, each followed by its edges in rising order.
  void add_state(int32_t label);
  void add_edge(Range range, uint32_t target);
  // Removes the edges from which no word can be completed, and measures each state.
  void finish();

  // The edges of `state` that end at or after `from`.
  std::span<const Edge> edges_of(uint32_t state, char32_t from = 0) const;
  const Edge* find(uint32_t state, char32_t character) const;
  int32_t label_of(std::u32string_view word) const;
  bool accepts(uint32_t state) const { return states[state].label != kRejects; }
};

// Labels each of the sorted, distinct `words` with its index.
Automaton word_list(std::span<const std::u32string> words, Budget& budget);

// Runs the `parts` side by side. `label` makes one label of theirs, so it can intersect, unite and negate.
Automaton combine(std::span<const Automaton* const> parts,
                  const std::function<int32_t(std::span<const int32_t>)>& label, Budget& budget);

// The texts in which an ECMAScript regular expression finds a match.
Automaton compile_pattern(std::string_view pattern, Budget& budget);

// The strings of a JSON Schema format. Null if the name is not known.
const Automaton* find_format(std::string_view name);

}  // namespace hearth::grammar
