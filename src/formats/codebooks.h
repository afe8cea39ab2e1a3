#pragma once

#include <cstddef>
#include <cstdint>

namespace hearth {

// The smallest types store an index for every four or eight values. The entry that it picks has a 4-bit code
// for each.
enum class Codebook : uint8_t { None, Iq2Xxs, Iq2Xs, Iq2S, Iq3Xxs, Iq3S, Iq1 };

extern const uint32_t* const kCodebooks[];  // by Codebook

// Where an entry keeps a value's code: the first four in the bytes' low halves, the rest in the high ones.
constexpr size_t codebook_shift(size_t value) { return value % 4 * 8 + value / 4 * 4; }

}  // namespace hearth
