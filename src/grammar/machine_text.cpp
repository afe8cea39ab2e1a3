#include <algorithm>
#include <bit>

#include "grammar/machine.h"
#include "grammar/scanner.h"

namespace hearth::grammar {
namespace {

using Kind = Node::Kind;

// The values that start with `bits` and have `missing` more.
Range completions(uint32_t bits, uint32_t missing) { return {bits << missing, ((bits + 1) << missing) - 1}; }

Range within(Range range, char32_t first, char32_t last) {
  return {std::max(range.first, first), std::min(range.last, last)};
}

char32_t from_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF);
}

}  // namespace

const Automaton& Machine::automaton_of(const Frame& frame) const {
  const Node& node = grammar_->nodes[frame.node];
  if (node.kind != Kind::Object) return *grammar_->text_rules[node.rule].automaton;
  const KeyRule& rule = grammar_->key_rules[node.rule];
  return needs_required_key(frame) ? rule.required_keys : rule.keys;
}

// Whether some character of the range leads to a text that can be completed. For a key, that takes more words
// than have been used up.
bool Machine::allows(const Frame& frame, Range range) const {
  if (range.first > range.last) return false;
  const Node& node = grammar_->nodes[frame.node];
  const Automaton& automaton = automaton_of(frame);
  for (const Automaton::Edge& edge : automaton.edges_of(frame.state, range.first)) {
    if (edge.first > range.last) break;
    if (node.kind != Kind::Object) {
      if (grammar_->text_rules[node.rule].can_finish(edge.target, frame.count + 1)) return true;
      continue;
    }
    const Range part = within(range, edge.first, edge.last);
    const bool only_required = needs_required_key(frame);
    const bool has_unnamed = node.children.size() > grammar_->key_rules[node.rule].names.size();
    uint64_t used = has_unnamed && !only_required ? frame.unknown : 0;
    if (automaton.states[edge.target].words == kUnbounded) return true;
    for (uint32_t at = used_[frame.place].first_child; at != 0; at = used_[at].next_sibling) {
      if (used_[at].character < part.first || used_[at].character > part.last) continue;
      used += only_required ? used_[at].required_words : used_[at].words;
    }
    if (uint64_t{part.last - part.first + 1} * automaton.states[edge.target].words > used) return true;
  }
  return false;
}

// In a short list of words, printable ASCII has one spelling, so that the rest of a word is forced.
bool Machine::allows_escaped(const Frame& frame, Range range) const {
  if (automaton_of(frame).states[frame.state].words == kUnbounded) return allows(frame, range);
  return allows(frame, within(range, 0, 0x1F)) || allows(frame, within(range, 0x7F, kLastCharacter));
}

bool Machine::take_character(Frame& frame, char32_t character) const {
  if (!allows(frame, {character, character})) return false;
  const Node& node = grammar_->nodes[frame.node];
  frame.state = automaton_of(frame).find(frame.state, character)->target;
  if (node.kind == Kind::Object) {
    frame.place = used_.child(frame.place, character);
  } else if (const TextRule& rule = grammar_->text_rules[node.rule];
             rule.most != kUnbounded || frame.count < rule.least) {
    ++frame.count;
  }
  frame.spelling = Spelling::Whole;
  frame.code = 0;
  return true;
}

// `code` holds the character's size in its top byte.
bool Machine::spell_utf8(Frame& frame) const {
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const Range all = completions(frame.code & 0xFFFFFF, 6 * frame.left);
  const Range valid = within(all, kLeast[frame.code >> 24], kLastCharacter);
  if (frame.left == 0) return valid == all && take_character(frame, all.first);
  // If the bytes to come make no difference, taking the character now saves a state for each of their values.
  const Automaton::Edge* edge = automaton_of(frame).find(frame.state, all.first);
  if (valid != all || edge == nullptr || edge->last < all.last || frame.place != 0)
    return allows(frame, valid);
  if (!take_character(frame, all.first)) return false;
  frame.spelling = Spelling::Settled;
  return true;
}

bool Machine::spell_hex(Frame& frame) const {
  const uint32_t missing = 4 * frame.left;
  if (frame.spelling == Spelling::LowHex) {
    const Range both = completions(frame.code, missing);
    const char32_t high = both.first >> 16;
    const Range low = within({both.first & 0xFFFF, both.last & 0xFFFF}, 0xDC00, 0xDFFF);
    if (low.first > low.last) return false;
    const Range range = {from_surrogates(high, low.first), from_surrogates(high, low.last)};
    return missing == 0 ? take_character(frame, range.first) : allows(frame, range);
  }
  const Range units = completions(frame.code, missing);
  const Range high = within(units, 0xD800, 0xDBFF);
  if (high.first <= high.last &&
      allows(frame, {from_surrogates(high.first, 0), from_surrogates(high.last, 0x3FF)})) {
    if (missing == 0) frame.spelling = Spelling::LowBackslash;
    return true;
  }
  return allows_escaped(frame, units) && (missing > 0 || take_character(frame, units.first));
}

bool Machine::spell_escape(Frame& frame, uint8_t byte) const {
  if (frame.spelling == Spelling::LowBackslash) {
    frame.spelling = Spelling::LowMark;
    return byte == '\\';
  }
  if (frame.spelling == Spelling::Hex || frame.spelling == Spelling::LowHex) {
    if (hex_value(byte) < 0) return false;
    frame.code = frame.code * 16 + hex_value(byte);
    --frame.left;
    return spell_hex(frame);
  }
  if (byte == 'u') {
    frame.spelling = frame.spelling == Spelling::LowMark ? Spelling::LowHex : Spelling::Hex;
    frame.left = 4;
    return spell_hex(frame);
  }
  const size_t index = std::string_view("\"\\/bfnrt").find(static_cast<char>(byte));
  if (frame.spelling == Spelling::LowMark || index == std::string_view::npos) return false;
  return (byte != '/' || allows_escaped(frame, {byte, byte})) &&
         take_character(frame, "\"\\/\b\f\n\r\t"[index]);
}

bool Machine::spell(Frame& frame, uint8_t byte, bool has_escapes) const {
  if (frame.spelling >= Spelling::Backslash) return spell_escape(frame, byte);
  const int ones = std::countl_one(byte);
  if (frame.spelling != Spelling::Whole) {
    if (ones != 1) return false;
    --frame.left;
    if (frame.spelling == Spelling::Settled) {
      if (frame.left == 0) frame.spelling = Spelling::Whole;
      return true;
    }
    frame.code = (frame.code & 0xFF000000) | (frame.code & 0xFFFFFF) << 6 | (byte & 0x3F);
    return spell_utf8(frame);
  }
  if (has_escapes && byte == '\\') {
    frame.spelling = Spelling::Backslash;
    return allows_escaped(frame, {0, kLastCharacter}) || allows(frame, {'"', '"'}) ||
           allows(frame, {byte, byte});
  }
  if (ones == 0) return (!has_escapes || byte >= ' ') && take_character(frame, byte);
  if (ones == 1 || ones > 4) return false;
  frame.spelling = Spelling::Utf8;
  frame.left = ones - 1;
  frame.code = ones << 24 | (byte & (0x7F >> ones));
  return spell_utf8(frame);
}

void Machine::advance_text(Frame frame, uint8_t byte) {
  const Node& node = grammar_->nodes[frame.node];
  const TextRule& rule = grammar_->text_rules[node.rule];
  const auto is_word = [&] {
    return frame.spelling == Spelling::Whole && frame.count >= rule.least &&
           rule.automaton->accepts(frame.state);
  };
  const bool was_fresh = std::exchange(frame.phase, Phase::Inside) == Phase::Fresh;
  if (node.kind == Kind::Text) {
    if (!spell(frame, byte, false)) return;
    if (is_word()) next_.push_back(frame.parent);
    if (!is_word() || !rule.automaton->edges_of(frame.state).empty()) emit(frame);
  } else if (was_fresh) {
    if (byte == '"') emit(frame);
  } else if (byte == '"' && frame.spelling == Spelling::Whole) {
    if (is_word()) next_.push_back(frame.parent);
  } else if (spell(frame, byte, true)) {
    emit(frame);
  }
}

std::optional<uint32_t> Machine::plain_room(State state, uint32_t horizon) const {
  uint32_t room = 0;
  bool is_exact = true;
  for_each(state, [&](State id) {
    const Frame& frame = frames_[id];
    const Node* node = frame.node < kOuter ? &grammar_->nodes[frame.node] : nullptr;
    const bool in_text =
        node != nullptr && frame.spelling == Spelling::Whole &&
        (node->kind == Kind::Text || (node->kind == Kind::String && frame.phase == Phase::Inside) ||
         (node->kind == Kind::Object && frame.phase == Phase::InKey));
    if (!in_text || !automaton_of(frame).states[frame.state].open) {
      is_exact = false;
      return;
    }
    const Automaton& automaton = automaton_of(frame);
    const uint32_t left =
        node->kind == Kind::Object ? kUnbounded : grammar_->text_rules[node->rule].most - frame.count;
    const uint32_t least = node->kind == Kind::Object ? 0 : grammar_->text_rules[node->rule].least;
    if (left > size_t{horizon} + least + automaton.states.size()) {
      room = kUnbounded;
    } else if (&automaton == grammar_->any_text() && node->kind == Kind::String) {
      room = std::max(room, left);
    } else {
      is_exact = false;
    }
  });
  return is_exact || room == kUnbounded ? std::optional(room) : std::nullopt;
}

State Machine::representative(State state, uint32_t horizon) {
  Frame frame = frames_[state];
  if (frame.node >= kOuter || grammar_->nodes[frame.node].kind != Kind::String) return state;
  const TextRule& rule = grammar_->text_rules[grammar_->nodes[frame.node].rule];
  if (frame.count <= rule.least || rule.most - frame.count <= horizon + rule.automaton->states.size())
    return state;
  frame.count = rule.least;
  return intern(frame);
}

}  // namespace hearth::grammar
