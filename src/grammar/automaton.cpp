#include "grammar/automaton.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "tokenizer/unicode.h"

namespace hearth::grammar {
namespace {

constexpr Range kSurrogates = {0xD800, 0xDFFF};

// For each state, the states that have an edge to it, once for each edge.
class Sources {
 public:
  explicit Sources(const Automaton& automaton)
      : begins_(automaton.states.size() + 1), sources_(automaton.edges.size()) {
    for (const Automaton::Edge& edge : automaton.edges) ++begins_[edge.target];
    std::partial_sum(begins_.begin(), begins_.end(), begins_.begin());
    for (uint32_t state = 0; state < automaton.states.size(); ++state) {
      for (const Automaton::Edge& edge : automaton.edges_of(state)) sources_[--begins_[edge.target]] = state;
    }
  }

  std::span<const uint32_t> of(uint32_t state) const {
    return {sources_.data() + begins_[state], sources_.data() + begins_[state + 1]};
  }

 private:
  std::vector<uint32_t> begins_;
  std::vector<uint32_t> sources_;
};

void measure_shortest(Automaton& automaton, const Sources& sources) {
  std::vector<uint32_t> queue;
  for (uint32_t state = 0; state < automaton.states.size(); ++state) {
    automaton.states[state].shortest = automaton.accepts(state) ? 0 : kUnbounded;
    if (automaton.accepts(state)) queue.push_back(state);
  }
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const uint32_t source : sources.of(queue[next])) {
      if (automaton.states[source].shortest != kUnbounded) continue;
      automaton.states[source].shortest = automaton.states[queue[next]].shortest + 1;
      queue.push_back(source);
    }
  }
}

void drop_dead_edges(Automaton& automaton) {
  uint32_t kept = 0;
  for (Automaton::State& state : automaton.states) {
    const uint32_t begin = kept;
    for (uint32_t index = state.edges_begin; index < state.edges_end; ++index) {
      const Automaton::Edge edge = automaton.edges[index];
      if (automaton.states[edge.target].shortest != kUnbounded) automaton.edges[kept++] = edge;
    }
    state.edges_begin = begin;
    state.edges_end = kept;
  }
  automaton.edges.resize(kept);
}

// Goes backwards from the states without edges. Those it never gets to lead into a cycle.
void count_words(Automaton& automaton, const Sources& sources) {
  std::vector<uint32_t> waiting;
  std::vector<uint32_t> queue;
  for (uint32_t state = 0; state < automaton.states.size(); ++state) {
    automaton.states[state].words = kUnbounded;
    waiting.push_back(automaton.edges_of(state).size());
    if (waiting.back() == 0) queue.push_back(state);
  }
  for (size_t next = 0; next < queue.size(); ++next) {
    const uint32_t state = queue[next];
    uint64_t words = automaton.accepts(state) ? 1 : 0;
    for (const Automaton::Edge& edge : automaton.edges_of(state)) {
      words += uint64_t{edge.last - edge.first + 1} * automaton.states[edge.target].words;
    }
    automaton.states[state].words = std::min<uint64_t>(words, kUnbounded);
    if (words == 0) continue;
    for (const uint32_t source : sources.of(state)) {
      if (--waiting[source] == 0) queue.push_back(source);
    }
  }
}

bool takes_plain_into_open(const Automaton& automaton, uint32_t state) {
  for (const Range range : kPlainCharacters) {
    for (char32_t character = range.first; character <= range.last;) {
      const Automaton::Edge* edge = automaton.find(state, character);
      if (edge == nullptr || !automaton.states[edge->target].open) return false;
      character = edge->last + 1;
    }
  }
  return true;
}

void find_open_states(Automaton& automaton, const Sources& sources) {
  std::vector<uint32_t> doubtful;
  for (uint32_t state = 0; state < automaton.states.size(); ++state) {
    automaton.states[state].open = automaton.states[state].words == kUnbounded;
    if (automaton.states[state].open) doubtful.push_back(state);
  }
  while (!doubtful.empty()) {
    const uint32_t state = doubtful.back();
    doubtful.pop_back();
    if (!automaton.states[state].open || takes_plain_into_open(automaton, state)) continue;
    automaton.states[state].open = false;
    doubtful.insert(doubtful.end(), sources.of(state).begin(), sources.of(state).end());
  }
}

}  // namespace

Ranges normalized(Ranges ranges, bool inverted) {
  if (!inverted) return normalized(normalized(std::move(ranges), true), true);
  ranges.push_back(kSurrogates);
  std::ranges::sort(ranges);
  Ranges gaps;
  char32_t next = 0;
  for (const Range range : ranges) {
    if (range.first > next) gaps.push_back({next, range.first - 1});
    next = std::max<char32_t>(next, range.last + 1);
  }
  if (next <= kLastCharacter) gaps.push_back({next, kLastCharacter});
  return gaps;
}

std::u32string decode_utf8(std::string_view text) {
  std::u32string characters;
  for (size_t at = 0; at < text.size();) {
    const tokenizer::Character character = tokenizer::character_at(text, at);
    if (!character.valid()) fail("the grammar is not UTF-8 at byte {}", at);
    characters += character.code;
    at += character.size;
  }
  return characters;
}

void Automaton::add_state(int32_t label) {
  const auto here = static_cast<uint32_t>(edges.size());
  states.push_back({here, here, label});
}

void Automaton::add_edge(Range range, uint32_t target) {
  State& state = states.back();
  if (state.edges_end > state.edges_begin && edges.back().target == target &&
      edges.back().last + 1 == range.first) {
    edges.back().last = range.last;
    return;
  }
  edges.push_back({range.first, range.last, target});
  ++state.edges_end;
}

void Automaton::finish() {
  const Sources sources(*this);
  measure_shortest(*this, sources);
  drop_dead_edges(*this);
  count_words(*this, sources);
  find_open_states(*this, sources);
}

std::span<const Automaton::Edge> Automaton::edges_of(uint32_t state, char32_t from) const {
  const Edge* begin = edges.data() + states[state].edges_begin;
  const Edge* end = edges.data() + states[state].edges_end;
  return {std::partition_point(begin, end, [&](const Edge& edge) { return edge.last < from; }), end};
}

const Automaton::Edge* Automaton::find(uint32_t state, char32_t character) const {
  const std::span<const Edge> rest = edges_of(state, character);
  return rest.empty() || rest[0].first > character ? nullptr : rest.data();
}

int32_t Automaton::label_of(std::u32string_view word) const {
  uint32_t state = 0;
  for (const char32_t character : word) {
    const Edge* edge = find(state, character);
    if (edge == nullptr) return kRejects;
    state = edge->target;
  }
  return states[state].label;
}

Automaton word_list(std::span<const std::u32string> words, Budget& budget) {
  struct Group {  // the words that share their first `depth` characters
    uint32_t begin, end, depth;
  };
  std::vector<Group> groups = {{0, static_cast<uint32_t>(words.size()), 0}};
  Automaton result;
  for (size_t state = 0; state < groups.size(); ++state) {
    budget.spend(3);
    auto [begin, end, depth] = groups[state];
    const bool ends_here = begin < end && words[begin].size() == depth;
    result.add_state(ends_here ? static_cast<int32_t>(begin++) : Automaton::kRejects);
    while (begin < end) {
      const char32_t character = words[begin][depth];
      const uint32_t first = begin;
      while (begin < end && words[begin][depth] == character) ++begin;
      result.add_edge({character, character}, groups.size());
      groups.push_back({first, begin, depth + 1});
    }
  }
  result.finish();
  return result;
}

Automaton combine(std::span<const Automaton* const> parts,
                  const std::function<int32_t(std::span<const int32_t>)>& label, Budget& budget) {
  using Tuple = std::vector<uint32_t>;  // kUnbounded for a part that has rejected the text
  std::map<Tuple, uint32_t> numbers;
  std::vector<const Tuple*> tuples = {&numbers.emplace(Tuple(parts.size(), 0), 0).first->first};
  Automaton result;
  std::vector<int32_t> labels(parts.size());
  Tuple next(parts.size());
  for (size_t state = 0; state < tuples.size(); ++state) {
    const Tuple& tuple = *tuples[state];
    for (size_t part = 0; part < parts.size(); ++part) {
      labels[part] = tuple[part] == kUnbounded ? Automaton::kRejects : parts[part]->states[tuple[part]].label;
    }
    result.add_state(label(labels));
    for (char32_t first = 0; first <= kLastCharacter;) {
      budget.spend(2 + parts.size() / 4);
      char32_t last = first < kSurrogates.first ? kSurrogates.first - 1 : kLastCharacter;
      for (size_t part = 0; part < parts.size(); ++part) {
        next[part] = kUnbounded;
        if (tuple[part] == kUnbounded) continue;
        const auto rest = parts[part]->edges_of(tuple[part], first);
        if (rest.empty()) continue;
        if (rest[0].first <= first) next[part] = rest[0].target;
        last = std::min<char32_t>(last, rest[0].first <= first ? rest[0].last : rest[0].first - 1);
      }
      const auto [entry, added] = numbers.try_emplace(next, tuples.size());
      if (added) tuples.push_back(&entry->first);
      result.add_edge({first, last}, entry->second);
      first = last + 1 == kSurrogates.first ? kSurrogates.last + 1 : last + 1;
    }
  }
  result.finish();
  return result;
}

}  // namespace hearth::grammar
