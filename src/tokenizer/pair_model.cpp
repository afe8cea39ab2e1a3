// Byte-pair encoding: join the best pair of neighbours, the leftmost of equals, until none can join.

#include <algorithm>
#include <bit>
#include <limits>

#include "tokenizer/word_model.h"

namespace hearth::tokenizer {
namespace {

using Symbol = Scratch::Symbol;

constexpr uint32_t kNever = std::numeric_limits<uint32_t>::max();

struct Join {
  uint32_t rank = kNever;  // lower joins first
  Token token = kNoToken;
};

// Joins as a list of merge rules gives them.
class RuleJoins {
 public:
  RuleJoins(const Vocabulary& vocabulary, const Definition& definition)
      : slots_(definition.merges.size()), filter_(definition.merges.size(), 12) {
    // The rules go in batches, so that the cache misses of their look-ups overlap.
    constexpr size_t kBatch = 64;
    for (size_t first = 0; first < definition.merges.size(); first += kBatch) {
      add(vocabulary, definition, first, std::min(first + kBatch, definition.merges.size()));
    }
  }

  Join operator()(Token left, Token right, std::string_view /*both*/, const char* /*end*/) const {
    const uint64_t pair = pair_of(left, right);
    return filter_.may_hold(spread(pair)) ? slot_of(pair).join : Join{};
  }

 private:
  static constexpr uint64_t kEmpty = ~uint64_t{0};

  struct Slot {
    uint64_t pair = kEmpty;
    Join join;
  };

  static uint64_t pair_of(Token left, Token right) {
    return uint64_t{static_cast<uint32_t>(left)} << 32 | static_cast<uint32_t>(right);
  }

  Slot& slot_of(uint64_t pair) const {
    return slots_.probe(spread(pair),
                        [&](const Slot& slot) { return slot.pair == pair || slot.pair == kEmpty; });
  }

  void add(const Vocabulary& vocabulary, const Definition& definition, size_t first, size_t last) {
    std::string bytes;
    std::vector<size_t> cuts = {0};
    for (size_t rank = first; rank < last; ++rank) {
      for (const std::string_view side : {definition.merges[rank].left(), definition.merges[rank].right()}) {
        append_unspelled(bytes, side, definition.spelling);
        cuts.push_back(bytes.size());
      }
    }
    std::vector<Key> keys;  // left, right and both, for each rule
    keys.reserve(3 * (last - first));
    for (size_t i = 0; i + 2 < cuts.size(); i += 2) {
      for (const auto& [from, to] : {std::pair{i, i + 1}, {i + 1, i + 2}, {i, i + 2}}) {
        const std::string_view piece(&bytes[cuts[from]], cuts[to] - cuts[from]);
        vocabulary.prefetch(keys.emplace_back(piece, bytes.data() + bytes.size()));
      }
    }
    std::vector<Slot> rules;
    rules.reserve(last - first);
    for (size_t i = 0; i < keys.size(); i += 3) {
      const Token left = vocabulary.find(keys[i]);
      const Token right = vocabulary.find(keys[i + 1]);
      const Token both = vocabulary.find(keys[i + 2]);
      if (left == kNoToken || right == kNoToken || both == kNoToken) continue;  // it involves an added token
      rules.push_back({pair_of(left, right), {static_cast<uint32_t>(first + i / 3), both}});
      slots_.prefetch(spread(rules.back().pair));
    }
    for (const Slot& rule : rules) {
      slot_of(rule.pair) = rule;
      filter_.add(spread(rule.pair));
    }
  }

  HashSlots<Slot> slots_;
  HashFilter filter_;  // most pairs have no rule
};

// SentencePiece's joins: any two symbols that spell a token, the highest score first.
class ScoreJoins {
 public:
  ScoreJoins(const Vocabulary& vocabulary, const Definition& definition) : vocabulary_(vocabulary) {
    ranks_.reserve(definition.scores.size());
    for (const double score : definition.scores) {
      // A float's bits, arranged so that a higher score is a lower number. Adding zero turns -0 into 0.
      const auto bits = std::bit_cast<uint32_t>(static_cast<float>(score) + 0.0F);
      ranks_.push_back(bits >> 31 != 0 ? bits : 0x7FFFFFFF - bits);
    }
  }

  Join operator()(Token /*left*/, Token /*right*/, std::string_view both, const char* end) const {
    const Token token = vocabulary_.find(Key(both, end));
    return token == kNoToken ? Join{} : Join{ranks_[token], token};
  }

 private:
  const Vocabulary& vocabulary_;
  std::vector<uint32_t> ranks_;
};

// The least of many values that change: a binary tree in an array, each node the least of its two children.
// Unlike a heap it needs no unpredictable branch, so it serves short words as well as long ones.
class Tournament {
 public:
  Tournament(std::vector<uint64_t>& memory, size_t leaves) : leaves_(leaves) {
    if (memory.size() < 2 * leaves) memory.resize(2 * leaves);
    nodes_ = memory.data();
  }

  uint64_t& leaf(size_t index) { return nodes_[leaves_ + index]; }
  uint64_t least() const { return nodes_[1]; }

  void build() {
    for (size_t node = leaves_ - 1; node > 0; --node)
      nodes_[node] = std::min(nodes_[2 * node], nodes_[2 * node + 1]);
  }

  void set(size_t index, uint64_t value) {
    size_t node = leaves_ + index;
    for (nodes_[node] = value; node > 1; nodes_[node /= 2] = value) value = std::min(value, nodes_[node ^ 1]);
  }

 private:
  uint64_t* nodes_;
  size_t leaves_;
};

template <class Joins>
class PairModel final : public WordModel {
 public:
  PairModel(const Vocabulary& vocabulary, const Definition& definition)
      : WordModel(vocabulary, definition),
        joins_(vocabulary, definition),
        by_bytes_(definition.spelling == Spelling::ByteLevel) {
    for (size_t value = 0; value < byte_tokens_.size(); ++value) {
      byte_tokens_[value] = vocabulary.find(Key(std::string(1, static_cast<char>(value))));
    }
    for (size_t pair = 0; pair < byte_joins_.size(); ++pair) {
      const std::array<char, 2> both = {static_cast<char>(pair), static_cast<char>(pair >> 8)};
      byte_joins_[pair] =
          joins_(byte_tokens_[pair & 0xFF], byte_tokens_[pair >> 8], {both.data(), 2}, both.data());
    }
  }

  void encode(std::string_view word, Scratch& scratch, std::vector<Token>& tokens) const override {
    const uint32_t count = list_symbols(word, scratch.symbols);
    Symbol* symbols = scratch.symbols.data();
    if (count > 1) join_all(word, symbols, count, scratch.tournament);

    const size_t word_start = tokens.size();
    for (uint32_t at = 0; at < count; at = symbols[at].next) {
      const Symbol& symbol = symbols[at];
      if (symbol.token != kNoToken) {
        tokens.push_back(symbol.token);
      } else {
        append_unknown(word.substr(symbol.begin, symbols[symbol.next].begin - symbol.begin), word_start,
                       tokens);
      }
    }
  }

 private:
  // One symbol for each byte or character, and one more that only marks the end. Returns the count without
  // it.
  uint32_t list_symbols(std::string_view word, std::vector<Symbol>& symbols) const {
    if (symbols.size() <= word.size()) symbols.resize(word.size() + 1);
    uint32_t count = 0;
    for (uint32_t at = 0, size = 1; at < word.size(); at += size) {
      size = by_bytes_ ? 1 : character_at(word, at).size;
      const Token token = size == 1
                              ? byte_tokens_[byte_at(word, at)]
                              : vocabulary().find(Key(word.substr(at, size), word.data() + word.size()));
      if (token == kNoToken && by_bytes_ && unknown() == kNoToken) continue;  // its neighbours may then join
      symbols[count] = {token, kNoToken, at, count - 1, count + 1};
      ++count;
    }
    symbols[count].begin = static_cast<uint32_t>(word.size());
    return count;
  }

  void join_all(std::string_view word, Symbol* symbols, uint32_t count, std::vector<uint64_t>& memory) const {
    constexpr uint64_t kNoJoin = uint64_t{kNever} << 32;
    // The rank of joining a symbol with the next, above the symbol's index.
    const auto bid = [&](uint32_t index) __attribute__((always_inline)) {
      Symbol& left = symbols[index];
      if (left.next == count) return kNoJoin;
      const Symbol& right = symbols[left.next];
      const std::string_view both(word.data() + left.begin, symbols[right.next].begin - left.begin);
      const Join join = both.size() == 2 ? byte_joins_[load<uint16_t>(both.data())]
                                         : joins_(left.token, right.token, both, word.data() + word.size());
      left.joined = join.token;
      return uint64_t{join.rank} << 32 | index;
    };

    Tournament bids(memory, std::bit_ceil(count));
    for (uint32_t index = 0; index < count; ++index) bids.leaf(index) = bid(index);
    for (size_t index = count; index < std::bit_ceil(count); ++index) bids.leaf(index) = kNoJoin;
    bids.build();
    while (bids.least() < kNoJoin) {
      const auto index = static_cast<uint32_t>(bids.least());
      Symbol& left = symbols[index];
      const uint32_t absorbed = left.next;
      left.token = left.joined;
      left.next = symbols[absorbed].next;
      symbols[left.next].previous = index;
      bids.set(absorbed, kNoJoin);
      bids.set(index, bid(index));
      if (index > 0) bids.set(left.previous, bid(left.previous));
    }
  }

  Joins joins_;
  bool by_bytes_;
  std::array<Token, 256> byte_tokens_{};
  std::array<Join, 65536> byte_joins_;  // of two one-byte symbols, the first in the low byte
};

}  // namespace

std::unique_ptr<WordModel> make_pair_model(const Vocabulary& vocabulary, const Definition& definition) {
  if (definition.scores.empty()) return std::make_unique<PairModel<RuleJoins>>(vocabulary, definition);
  return std::make_unique<PairModel<ScoreJoins>>(vocabulary, definition);
}

}  // namespace hearth::tokenizer
