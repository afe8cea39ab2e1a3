#pragma once

// What the two 256-bit instruction sets share.
#include <immintrin.h>

#include <cstddef>

constexpr size_t kVectorBytes = 32;
#include "cpu/kernels/vectors.h"

namespace hearth::cpu {
namespace {

HEARTH_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
HEARTH_INLINE Floats read_f16(const void* address) { return _mm256_cvtph_ps(read<__m128i>(address)); }
HEARTH_INLINE Words read_u16(const void* address) {
  return as<Words>(_mm256_cvtepu16_epi32(read<__m128i>(address)));
}
HEARTH_INLINE Words gather(const uint32_t* table, Words indices) {
  return as<Words>(_mm256_i32gather_epi32(reinterpret_cast<const int*>(table), as<__m256i>(indices), 4));
}
HEARTH_INLINE Bytes look_up(Bytes table, Bytes index) {
  return as<Bytes>(_mm256_shuffle_epi8(as<__m256i>(table), as<__m256i>(index)));
}

}  // namespace
}  // namespace hearth::cpu
