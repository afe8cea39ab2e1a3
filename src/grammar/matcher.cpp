#include "grammar/matcher.h"

#include <algorithm>

namespace hearth::grammar {
namespace {

constexpr uint32_t kUnknown = UINT32_MAX;
// A weak model could otherwise invent keys for ever, as it may not close an object that lacks a required one.
constexpr uint32_t kMostDetours = 3;
// Together about 10 MiB for a reply, with a vocabulary of 128k.
constexpr size_t kMostSuccessors = size_t{1} << 19;
constexpr size_t kMostMasks = 128;
constexpr size_t kSpareFrames = 100'000;

}  // namespace

Matcher::Matcher(const Grammar& grammar, const TokenTrie& tokens, NodeId start, std::string prefix)
    : grammar_(&grammar),
      tokens_(&tokens),
      start_(start),
      machine_(grammar, kMostDetours),
      text_(std::move(prefix)) {
  read_prefix();
}

void Matcher::read_prefix() {
  State at = machine_.start(start_);
  for (size_t size = 1; size <= text_.size(); ++size) at = machine_.read(at, {text_.data(), size});
  steps_ = {{-1, at, text_.size()}};
}

size_t Matcher::row_of(State state) {
  if (state >= rows_.size()) rows_.resize(size_t{state} * 2, kUnknown);
  if (rows_[state] == kUnknown) {
    rows_[state] = successors_.size();
    successors_.resize(successors_.size() + 256, kUnknown);
  }
  return rows_[state];
}

State Matcher::follow(State state, size_t row, uint8_t byte) {
  State& next = successors_[row + byte];
  if (next == kUnknown) [[unlikely]]
    next = machine_.peek(state, static_cast<char>(byte));
  return next;
}

void Matcher::walk(State from, std::span<const TokenTrie::Branch> branches, TokenMask& mask) {
  struct Level {
    State state;
    uint32_t row;
  };
  std::vector<Level> path(tokens_->longest_piece() + 1);
  path[0] = {from, static_cast<uint32_t>(row_of(from))};
  for (size_t at = 0; at < branches.size();) {
    const TokenTrie::Branch& branch = branches[at];
    const Level level = path[branch.depth];
    const State next = follow(level.state, level.row, branch.byte);
    if (next == kDead) {
      at = branch.end;
      continue;
    }
    if (branch.token >= 0) allow(mask, branch.token);
    ++at;
    if (next == level.state) {
      path[branch.depth + 1] = level;
    } else if (at != branch.end) {
      path[branch.depth + 1] = {next, static_cast<uint32_t>(row_of(next))};
    }
  }
}

// Most frames come from looking ahead. Reading the reply again leaves only those that it needs.
void Matcher::limit_memory() {
  const bool has_spare_frames = machine_.size() > 2 * kept_size_ + kSpareFrames;
  if (has_spare_frames || masks_.size() > kMostMasks) masks_.clear();
  if (has_spare_frames || successors_.size() > kMostSuccessors) {
    successors_.clear();
    rows_.clear();
  }
  if (!has_spare_frames) return;
  machine_ = Machine(*grammar_, kMostDetours);
  const std::vector<Step> steps = steps_;
  text_.resize(steps[0].text_size);
  read_prefix();
  for (size_t step = 1; step < steps.size(); ++step) accept(steps[step].token);
  kept_size_ = machine_.size();
}

const TokenMask& Matcher::mask() {
  limit_memory();
  machine_.begin_peeking();
  const State from = machine_.representative(state(), tokens_->longest_piece());
  if (const auto known = masks_.find(from); known != masks_.end()) return known->second;
  const std::optional<uint32_t> room = machine_.plain_room(from, tokens_->longest_piece());
  TokenMask mask = tokens_->plain(room.value_or(0));
  walk(from, room ? tokens_->others() : tokens_->all(), mask);
  for (const Token marker : machine_.markers(from)) allow(mask, marker);
  return masks_[from] = std::move(mask);
}

bool Matcher::accept(Token token) {
  if (static_cast<size_t>(token) >= tokens_->size()) return false;
  State next = machine_.read_marker(state(), token);
  if (next == kDead && !tokens_->piece(token).empty()) {
    next = state();
    for (const char byte : tokens_->piece(token)) next = machine_.read(next, text_ += byte);
  }
  if (next != kDead) steps_.push_back({token, next, text_.size()});
  text_.resize(steps_.back().text_size);
  return next != kDead;
}

void Matcher::roll_back(size_t count) {
  steps_.resize(steps_.size() - std::min(count, steps_.size() - 1));
  text_.resize(steps_.back().text_size);
}

std::string Matcher::forced_text(size_t most) {
  std::string text;
  machine_.begin_peeking();
  for (State at = state(); text.size() < most && !machine_.is_complete(at) && machine_.markers(at).empty();) {
    const size_t row = row_of(at);
    std::optional<uint8_t> only;
    for (int byte = 0; byte < 256; ++byte) {
      if (follow(at, row, byte) == kDead) continue;
      if (only) return text;
      only = byte;
    }
    if (!only) break;
    text += static_cast<char>(*only);
    at = follow(at, row, *only);
  }
  return text;
}

std::optional<size_t> find_mismatch(const Grammar& grammar, std::string_view text) {
  Machine machine(grammar, kUnbounded);
  State state = machine.start(grammar.root);
  for (size_t at = 0; at < text.size(); ++at) {
    state = machine.read(state, text.substr(0, at + 1));
    if (state == kDead) return at;
  }
  return machine.is_complete(state) ? std::nullopt : std::optional(text.size());
}

}  // namespace hearth::grammar
