#include <algorithm>
#include <array>
#include <bit>

#include "grammar/machine.h"
#include "grammar/schema.h"

namespace hearth::grammar {
namespace {

// A gap is one space, or one line break and an indentation, so that a model cannot stall in it.
constexpr uint32_t kAfterSpace = 1, kAfterReturn = 2, kAfterBreak = 3;
constexpr uint32_t kMostIndentation = 64;

// The string that `text` ends with. Each quote inside it follows a backslash, and the opening one does not.
std::string_view last_string(std::string_view text) {
  size_t quote = text.size() - 1;
  do {
    quote = text.rfind('"', quote - 1);
  } while (text[quote - 1] == '\\');
  return text.substr(quote);
}

}  // namespace

void Machine::advance_gap(Frame frame, uint8_t byte) {
  if (byte > ' ') {
    if (frame.count != kAfterReturn) for_each(expand(frame.parent), [&](State id) { advance(id, byte); });
    return;
  }
  if (frame.count >= kAfterBreak) {
    if ((byte != ' ' && byte != '\t') || ++frame.count > kAfterBreak + kMostIndentation) return;
  } else if (byte == '\n' && frame.count != kAfterSpace) {
    frame.count = kAfterBreak;
  } else if (frame.count == 0 && (byte == ' ' || byte == '\r')) {
    frame.count = byte == ' ' ? kAfterSpace : kAfterReturn;
  } else {
    return;
  }
  emit(frame);
}

// A number keeps its prefix in the fields that texts and objects use.
void Machine::advance_number(Frame frame, uint8_t byte) {
  using Words = std::array<uint32_t, 4>;
  const NumberRule& rule = grammar_->number_rules[grammar_->nodes[frame.node].rule];
  const NumberPrefix before{static_cast<NumberPrefix::Part>(frame.left), frame.unknown != 0, frame.count,
                            std::bit_cast<Fixed>(Words{frame.state, frame.code, frame.used, frame.place})};
  const std::optional<NumberPrefix> after = before.then(static_cast<char>(byte), rule);
  if (!after) return;
  const auto [state, code, used, place] = std::bit_cast<Words>(after->value);
  emit({frame.node, after->digits, state, code, used, place, Phase::Inside, Spelling::Whole,
        static_cast<uint8_t>(after->part), static_cast<uint8_t>(after->negative), frame.parent});
  if (after->is_complete(rule)) next_.push_back(frame.parent);
}

void Machine::advance_array(Frame frame, uint8_t byte) {
  const Node& node = grammar_->nodes[frame.node];
  const bool is_fresh = frame.phase == Phase::Fresh;
  if (!is_fresh && byte == ']' && frame.count >= node.least) return next_.push_back(frame.parent);
  if (is_fresh ? byte != '[' : byte != ',' || frame.phase == Phase::Opened) return;
  frame.phase = Phase::Opened;
  if (is_fresh && node.least == 0) emit_after_gap(frame);
  if (frame.count == node.most) return;

  const NodeId item = node.children[std::min<size_t>(frame.count, node.children.size() - 1)];
  // Past every bound the count no longer matters, and states recur.
  if (node.most != kUnbounded || frame.count < std::max<size_t>(node.least, node.children.size() - 1))
    ++frame.count;
  frame.phase = Phase::AfterValue;
  emit_after_gap({.node = item, .parent = intern({.node = kGap, .parent = intern(frame)})});
}

// Whether the maximum, or the detours so far, leave room only for the required keys that are missing.
bool Machine::needs_required_key(const Frame& frame) const {
  const Node& node = grammar_->nodes[frame.node];
  const UsedKeys::Entry& used = used_[frame.used];
  const uint32_t missing = node.required_count - used.required_words;
  return used.words + frame.unknown + missing >= node.most || (missing > 0 && frame.count == most_detours_);
}

void Machine::advance_object(Frame frame, uint8_t byte) {
  const Node& node = grammar_->nodes[frame.node];
  const auto move_to = [&](Phase phase) {
    frame.phase = phase;
    emit_after_gap(frame);
  };
  if (frame.phase == Phase::InKey) {
    if (byte == '"' && frame.spelling == Spelling::Whole) return close_key(frame);
    if (spell(frame, byte, true)) emit(frame);
    return;
  }
  if (byte == '{' && frame.phase == Phase::Fresh) return move_to(Phase::Opened);
  if (byte == ':' && frame.phase == Phase::BeforeColon) {
    const NodeId value = node.children[std::exchange(frame.state, 0)];
    frame.phase = Phase::AfterValue;
    return emit_after_gap({.node = value, .parent = intern({.node = kGap, .parent = intern(frame)})});
  }
  const uint32_t members = used_[frame.used].words + frame.unknown;
  if (byte == '}' && (frame.phase == Phase::Opened || frame.phase == Phase::AfterValue)) {
    if (members >= node.least && used_[frame.used].required_words == node.required_count)
      next_.push_back(frame.parent);
    return;
  }
  if (members >= std::min(node.most, grammar_->key_rules[node.rule].keys.states[0].words)) return;
  if (byte == ',' && frame.phase == Phase::AfterValue) return move_to(Phase::BeforeKey);
  if (byte == '"' && (frame.phase == Phase::Opened || frame.phase == Phase::BeforeKey)) {
    frame.phase = Phase::InKey;
    frame.place = frame.used;
    emit(frame);
  }
}

void Machine::close_key(Frame frame) {
  const KeyRule& rule = grammar_->key_rules[grammar_->nodes[frame.node].rule];
  const int32_t label = automaton_of(frame).states[frame.state].label;
  if (label == Automaton::kRejects || used_[frame.place].ends_word) return;
  if (static_cast<size_t>(label) < rule.names.size()) {
    frame.used = with_key(frame.used, frame.node, label, rule.names[label]);
  } else if (!text_.empty()) {
    frame.used = used_.with(frame.used, decode_json_string(last_string(text_)), false);
  } else if (++frame.unknown > 1) {
    return;
  }
  if (static_cast<size_t>(label) >= rule.names.size() && frame.count < most_detours_) ++frame.count;
  frame.phase = Phase::BeforeColon;
  frame.state = label;
  frame.place = 0;
  emit_after_gap(frame);
}

}  // namespace hearth::grammar
