#pragma once

// The simplest loops that reach the machine's two limits: reading memory, and int8 arithmetic.
namespace hearth::cpu {
namespace {

inline uint32_t read_memory(const char* bytes, size_t count) {
  Words seen{};
  for (size_t line = 0; line < count; line += 64) {
    __builtin_prefetch(bytes + line + 8192);
    HEARTH_UNROLL for (size_t at = 0; at < 64; at += kVectorBytes) seen ^= read<Words>(bytes + line + at);
  }
  return seen[0];
}

inline size_t multiply_registers(size_t rounds) {
  constexpr size_t kSums = 2 * kTileRows;
  constexpr size_t kQuads = 8;
  QuadSum<4> sums[kSums] = {};
  const volatile Ints inputs[kQuads] = {};
  Bytes weights[2] = {};
  for (size_t round = 0; round < rounds; ++round) {
    HEARTH_UNROLL for (size_t quad = 0; quad < kQuads; ++quad) {
      HEARTH_UNROLL for (size_t row = 0; row < kTileRows; ++row) {
        const Ints input = inputs[quad];
        sums[2 * row].add(quad, weights[0], input);
        sums[2 * row + 1].add(quad, weights[1], input);
      }
    }
    weights[0] += 1;
    weights[1] += 2;
  }
  Ints total{};
  HEARTH_UNROLL for (const QuadSum<4>& sum : sums) total |= sum.total(kQuads);
  return rounds * kQuads * kSums * kVectorBytes + total[0];  // the total is 0, but the compiler cannot know
}

}  // namespace
}  // namespace hearth::cpu
