#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "formats/unaligned.h"
#include "tokenizer/definition.h"

namespace hearth::tokenizer {

// Bytes prepared for hash tables. Most words fit in `head` whole, so comparing them reads no other memory.
struct Key {
  std::string_view bytes;
  uint64_t head = 0;  // the first eight bytes, padded with zeros
  uint64_t hash = 0;  // best in its high bits

  // Memory may be read up to `readable_end`, which saves a copy of uncertain length.
  Key(std::string_view text, const char* readable_end) : bytes(text) {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    const size_t size = text.size();
    if (readable_end - text.data() >= 8 && size > 0) {
      head = load<uint64_t>(text.data()) & (~uint64_t{0} >> (64 - 8 * std::min<size_t>(size, 8)));
    } else {
      for (size_t at = 0; at < size; ++at) head |= uint64_t{byte_at(text, at)} << (8 * at);
    }
    hash = (head + size) * kOdd;
    for (size_t at = 8; at < size; at += 8) {
      hash = ((hash >> 29) ^ hash ^ load<uint64_t>(&text[std::min(at, size - 8)])) * kOdd;
    }
  }
  explicit Key(std::string_view text) : Key(text, text.data() + text.size()) {}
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
  Token find(const Key& key) const { return slots_[slot_of(key)].token; }

  void prefetch(const Key& key) const { __builtin_prefetch(&slots_[key.hash >> shift_]); }

 private:
  struct Slot {
    uint64_t head = 0;
    uint32_t size = 0;
    Token token = kNoToken;
  };

  // The key's slot, or the empty one where it would go.
  size_t slot_of(const Key& key) const {
    const size_t size = key.bytes.size();
    for (size_t at = key.hash >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (slot.head == key.head && slot.size == size && (size <= 8 || piece(slot.token) == key.bytes))
        return at;
      if (slot.token == kNoToken) return at;
    }
  }

  void append_piece(std::string_view spelled, Token token, Spelling spelling);
  void build_index(const Definition& definition);

  std::string bytes_;
  std::vector<uint32_t> offsets_;
  std::vector<TokenKind> kinds_;
  std::array<Token, 256> fallbacks_{};
  std::vector<Slot> slots_;
  unsigned shift_ = 0;
  size_t longest_piece_ = 1;
};

}  // namespace hearth::tokenizer
