#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "grammar/grammar.h"
#include "grammar/used_keys.h"

namespace hearth::grammar {

// Every way in which a text can be the start of a match. Equal states have equal numbers.
using State = uint32_t;
constexpr State kDead = 0;

// A pushdown automaton that follows all the branches of a grammar at once. Its stacks are linked lists of
// frames that never change and are stored once each, so a state is one number, and going back costs nothing.
class Machine {
 public:
  // While an object lacks a required key, it takes at most `most_detours` keys that the schema does not name.
  Machine(const Grammar& grammar, uint32_t most_detours);

  // Before the first byte of a Sequence, such as the root.
  State start(NodeId sequence);
  // `text` is all that has been read, and its last byte is the new one.
  State read(State state, std::string_view text);
  // The same without the earlier text, which only the ban on repeated keys needs. It allows no more than
  // read() does, and less only in a second key after one that the schema does not name.
  State peek(State state, char byte);
  // All the peeks from here to the next call share one limit on work.
  void begin_peeking() { work_ = 0; }
  State read_marker(State state, Token token);

  bool is_complete(State state) const;
  std::vector<Token> markers(State state) const;
  // Set if plain text may follow exactly when it has at most that many characters, among texts of up to
  // `horizon` characters.
  std::optional<uint32_t> plain_room(State state, uint32_t horizon) const;
  // A state that allows the same texts of up to `horizon` characters, and that recurs more often.
  State representative(State state, uint32_t horizon);

  // In frames and the like.
  size_t size() const { return frames_.size() + used_.size(); }

 private:
  // Frames that belong to no node.
  static constexpr NodeId kUnion = UINT32_MAX;      // the frame `state`, and the frame or union `parent`
  static constexpr NodeId kGap = UINT32_MAX - 1;    // whitespace, and then `parent`
  static constexpr NodeId kOuter = UINT32_MAX - 2;  // below the root
  static constexpr State kComplete = 1;

  enum class Phase : uint8_t { Fresh, Inside, Opened, BeforeKey, InKey, BeforeColon, AfterValue };
  // How far the current character of a text has got.
  enum class Spelling : uint8_t { Whole, Utf8, Settled, Backslash, Hex, LowBackslash, LowMark, LowHex };

  // How far one node has got. It has no padding, as its bytes are hashed and compared.
  struct Frame {
    NodeId node = kOuter;
    uint32_t count = 0;  // of children, items, characters, bytes or detours
    uint32_t state = 0;  // of an automaton; between a key and its colon, the key's label
    uint32_t code = 0;   // the bits of an unfinished character
    uint32_t used = 0;   // the keys so far
    uint32_t place = 0;  // those of them that start like the current one
    Phase phase = Phase::Fresh;
    Spelling spelling = Spelling::Whole;
    uint8_t left = 0;      // bytes or digits of the unfinished character
    uint8_t unknown = 0;   // keys that peek() has passed without knowing them
    State parent = kDead;  // where matching goes on after the node

    bool operator==(const Frame&) const = default;
  };

  template <class Visit>
  void for_each(State state, Visit visit) const {
    for (; frames_[state].node == kUnion; state = frames_[state].parent) visit(frames_[state].state);
    if (state != kDead) visit(state);
  }

  // machine.cpp: stacks, and the nodes that hold other nodes.
  State intern(const Frame& frame);
  State unite(std::vector<State>& frames, size_t depth);
  State expand(State frame);
  State expand_all(std::span<const State> frames);
  void expand_one(State id);
  void enter(NodeId node, State parent);
  State step(State state, uint8_t byte);
  void advance(State id, uint8_t byte);
  void emit(const Frame& frame) { next_.push_back(intern(frame)); }
  uint32_t with_key(uint32_t used, NodeId node, uint32_t label, std::u32string_view key);

  // machine_json.cpp
  void emit_after_gap(const Frame& frame) { emit({.node = kGap, .parent = intern(frame)}); }
  void advance_gap(Frame frame, uint8_t byte);
  void advance_number(Frame frame, uint8_t byte);
  void advance_array(Frame frame, uint8_t byte);
  void advance_object(Frame frame, uint8_t byte);
  void close_key(Frame frame);
  bool needs_required_key(const Frame& frame) const;

  // machine_text.cpp: the characters of texts, strings and keys.
  const Automaton& automaton_of(const Frame& frame) const;
  void advance_text(Frame frame, uint8_t byte);
  bool spell(Frame& frame, uint8_t byte, bool has_escapes) const;
  bool spell_utf8(Frame& frame) const;
  bool spell_escape(Frame& frame, uint8_t byte) const;
  bool spell_hex(Frame& frame) const;
  bool allows(const Frame& frame, Range range) const;
  bool allows_escaped(const Frame& frame, Range range) const;
  bool take_character(Frame& frame, char32_t character) const;

  const Grammar* grammar_;
  uint32_t most_detours_;
  std::vector<Frame> frames_;
  std::vector<State> slots_;      // a hash table of the frames
  std::vector<State> expanded_;   // for each frame, the state that waits for its next byte, once known
  std::vector<uint64_t> visits_;  // for each frame, the latest expansion that met it
  uint64_t visit_ = 0;
  UsedKeys used_;
  std::map<std::tuple<uint32_t, NodeId, uint32_t>, uint32_t> with_key_;
  std::string_view text_;  // during read()
  size_t work_ = 0;        // on the current byte or mask
  std::vector<State> next_, pending_, leaves_;
};

}  // namespace hearth::grammar
