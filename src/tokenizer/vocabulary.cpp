#include "tokenizer/vocabulary.h"

#include <algorithm>

#include <charconv>

#include "base/error.h"
#include "base/limits.h"

namespace hearth::tokenizer {
namespace {

// GPT-2 spells printable bytes as themselves, and the others as U+0100 and up, in order. -1 is no byte.
constexpr auto kByteOfCode = [] {
  std::array<int16_t, 256 + 68> bytes{};
  size_t next = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = -1;
    bytes[printable ? byte : next++] = byte;
  }
  return bytes;
}();

}  // namespace

void append_unspelled(std::string& bytes, std::string_view spelled, Spelling spelling) {
  if (spelling == Spelling::Hashes) {
    const bool continues = spelled.starts_with("##");
    bytes.append(continues ? "" : " ").append(spelled.substr(continues ? 2 : 0));
    return;
  }
  for (size_t at = 0; at < spelled.size();) {
    const auto [code, size] = character_at(spelled, at);
    if (spelling == Spelling::ByteLevel && code < kByteOfCode.size() && kByteOfCode[code] >= 0) {
      bytes += static_cast<char>(kByteOfCode[code]);
    } else if (spelling == Spelling::SpaceMarks && code == 0x2581) {
      bytes += ' ';
    } else {
      for (size_t i = 0; i < size; ++i) bytes += spelled[at + i];
    }
    at += size;
  }
}

Vocabulary::Vocabulary(const Definition& definition) : kinds_(definition.kinds), slots_(kinds_.size()) {
  fallbacks_.fill(kNoToken);
  offsets_.reserve(size() + 1);
  offsets_.push_back(0);
  for (Token token = 0; token < std::ssize(kinds_); ++token) {
    const std::string_view spelled = definition.tokens[token];
    if (spelled.size() > limits::kTokenBytes) {
      fail("token {} has {} bytes, over the limit of {}", token, spelled.size(), limits::kTokenBytes);
    }
    append_piece(spelled, token, definition.spelling);
    offsets_.push_back(static_cast<uint32_t>(bytes_.size()));
  }

  build_index(definition);
}

void Vocabulary::append_piece(std::string_view spelled, Token token, Spelling spelling) {
  switch (kinds_[token]) {
    case TokenKind::Ordinary:
      append_unspelled(bytes_, spelled, spelling);
      break;
    case TokenKind::Byte: {
      uint8_t byte = 0;
      const bool framed = spelled.size() == 6 && spelled.starts_with("<0x");
      if (!framed || std::from_chars(&spelled[3], &spelled[5], byte, 16).ptr != &spelled[5]) {
        fail("token {} is a byte token, but is spelled '{:.100}' instead of like <0x41>", token, spelled);
      }
      bytes_ += static_cast<char>(byte);
      fallbacks_[byte] = token;
      break;
    }
    case TokenKind::Added:
      append_unspelled(bytes_, spelled, spelling == Spelling::SpaceMarks ? spelling : Spelling::Plain);
      break;
    case TokenKind::Control:
      bytes_ += spelled;
      break;
    case TokenKind::Unused:
      break;
  }
}

void Vocabulary::build_index(const Definition& definition) {
  const auto key_of = [&](Token token) { return Key(piece(token), bytes_.data() + bytes_.size()); };
  const auto insert = [&](Token token) {
    const Key key = key_of(token);
    Slot& slot = slot_of(key);
    if (key.bytes.empty() || slot.token != kNoToken) return;
    slot = {key.head, key.tail, token};
    longest_piece_ = std::max(longest_piece_, key.bytes.size());
  };
  constexpr Token kAhead = 16;
  for (Token token = 0; token < std::ssize(kinds_); ++token) {
    if (token + kAhead < std::ssize(kinds_)) prefetch(key_of(token + kAhead));
    if (kinds_[token] == TokenKind::Ordinary) insert(token);
  }
  // Runs of spaces are often added tokens that merges must reach too.
  for (const AddedToken& added : definition.added) {
    if (kinds_[added.token] == TokenKind::Added && trim_start(piece(added.token)).empty())
      insert(added.token);
  }
}

}  // namespace hearth::tokenizer
