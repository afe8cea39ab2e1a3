#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string_view>

namespace hearth {

// The same on every machine and in every release, so it may be stored. Not proof against an adversary.
inline uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace hearth
