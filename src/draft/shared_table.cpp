#include "draft/shared_table.h"

#include "base/hash.h"
#include "base/token_span.h"

namespace hearth {
namespace {

constexpr size_t kEntries = size_t{1} << 19;
constexpr size_t kKeyLengths[] = {SharedTable::kLongestKey, 4};

struct Key {
  Key(uint64_t scope, std::span<const Token> tokens) : hash(hash_bytes(bytes_of(tokens), scope)) {}
  size_t slot() const { return hash % kEntries; }
  uint32_t check() const { return hash >> 32 | 1; }
  uint64_t hash;
};

}  // namespace

void SharedTable::learn(uint64_t scope, std::span<const Token> reply) {
  for (const size_t length : kKeyLengths) {
    if (reply.size() > length) entries_.resize(kEntries);
    for (size_t at = length; at < reply.size(); ++at) {
      const Key key(scope, reply.subspan(at - length, length));
      entries_[key.slot()] = {key.check(), reply[at]};
    }
  }
}

std::optional<SharedTable::Guess> SharedTable::find(uint64_t scope, std::span<const Token> before) const {
  for (const size_t length : kKeyLengths) {
    if (entries_.empty() || before.size() < length) continue;
    const Key key(scope, before.last(length));
    if (entries_[key.slot()].check == key.check()) return Guess{entries_[key.slot()].next, length};
  }
  return std::nullopt;
}

}  // namespace hearth
