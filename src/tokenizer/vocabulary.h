#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/unaligned.h"
#include "tokenizer/definition.h"
#include "tokenizer/hash_tables.h"

namespace hearth::tokenizer {

// Bytes prepared for hash tables. Most words fit in `head` and `tail`, so comparing them reads no other
// memory.
struct Key {
  static constexpr size_t kInline = 11;

  std::string_view bytes;
  uint64_t head = 0;  // the first eight bytes, padded with zeros
  uint32_t tail = 0;  // the next three, and then the size up to 255
  uint64_t hash = 0;  // best in its high bits

  Key() = default;
  explicit Key(std::string_view text) : Key(text, text.data() + text.size()) {}

  // Memory may be read up to `readable_end`, which saves a copy of uncertain length.
  [[gnu::always_inline]] Key(std::string_view text, const char* readable_end) : bytes(text) {
    static constexpr auto kMask = [] {
      std::array<uint8_t, kInline + 12> mask{};
      std::fill_n(mask.begin(), kInline, 0xFF);
      return mask;
    }();
    const size_t size = text.size();
    const size_t kept = std::min(size, kInline);
    std::array<char, 12> padded{};
    const char* from = text.data();
    if (readable_end - from < 12) {
      text.copy(padded.data(), kept);
      from = padded.data();
    }
    head = load<uint64_t>(from) & load<uint64_t>(&kMask[kInline - kept]);
    tail = (load<uint32_t>(from + 8) & load<uint32_t>(&kMask[kInline - kept + 8])) |
           std::min<size_t>(size, 255) << 24;
    hash = spread(head + spread(tail));
    for (size_t at = kInline; at < size; at += 8) {
      hash = spread((hash >> 29) ^ hash ^ load<uint64_t>(&text[std::min(at, size - 8)]));
    }
  }
};

// Appends the bytes that a file's spelling of an ordinary token stands for.
void append_unspelled(std::string& bytes, std::string_view spelled, Spelling spelling);

// The bytes of each token, and the way back for the tokens that words are made of. That leaves out control
// tokens and markers, so that no algorithm can assemble one from text.
class Vocabulary {
 public:
  explicit Vocabulary(const Definition& definition);

  size_t size() const { return kinds_.size(); }
  size_t longest_piece() const { return longest_piece_; }
  TokenKind kind(Token token) const { return kinds_[token]; }
  std::string_view piece(Token token) const {
    return {bytes_.data() + offsets_[token], offsets_[token + 1] - offsets_[token]};
  }

  // Both give kNoToken where there is none.
  Token fallback(uint8_t byte) const { return fallbacks_[byte]; }
  Token find(const Key& key) const { return slot_of(key).token; }

  void prefetch(const Key& key) const { slots_.prefetch(key.hash); }

 private:
  struct Slot {
    uint64_t head = 0;
    uint32_t tail = 0;
    Token token = kNoToken;
  };

  // The key's slot, or the empty one where it would go.
  Slot& slot_of(const Key& key) const {
    return slots_.probe(key.hash, [&](const Slot& slot) {
      if (slot.head != key.head || slot.tail != key.tail) return slot.token == kNoToken;
      return key.bytes.size() <= Key::kInline || piece(slot.token) == key.bytes;
    });
  }

  void append_piece(std::string_view spelled, Token token, Spelling spelling);
  void build_index(const Definition& definition);

  std::string bytes_;
  std::vector<uint32_t> offsets_;
  std::vector<TokenKind> kinds_;
  std::array<Token, 256> fallbacks_{};
  HashSlots<Slot> slots_;
  size_t longest_piece_ = 1;
};

}  // namespace hearth::tokenizer
