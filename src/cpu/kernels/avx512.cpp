// AVX-512 with VNNI.
#include <immintrin.h>

#include <cstddef>

constexpr size_t kVectorBytes = 64;
#include "cpu/kernels/vectors.h"

namespace hearth::cpu {
namespace {

constexpr size_t kTileRows = 6;
constexpr size_t kWideTileRows = 12;
constexpr bool kDotTakesUnsigned = true;
constexpr __mmask16 kAll = 0xFFFF;  // the forms without a mask make GCC 12 warn about its own headers

HEARTH_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
HEARTH_INLINE Floats read_f16(const void* address) {
  return _mm512_maskz_cvtph_ps(kAll, read<__m256i>(address));
}
HEARTH_INLINE Words read_u16(const void* address) {
  return as<Words>(_mm512_maskz_cvtepu16_epi32(kAll, read<__m256i>(address)));
}
HEARTH_INLINE Words gather(const uint32_t* table, Words indices) {
  return as<Words>(_mm512_mask_i32gather_epi32(__m512i{}, kAll, as<__m512i>(indices), table, 4));
}
HEARTH_INLINE Bytes look_up(Bytes table, Bytes index) {
  return as<Bytes>(_mm512_shuffle_epi8(as<__m512i>(table), as<__m512i>(index)));
}

}  // namespace
}  // namespace hearth::cpu

#define HEARTH_VNNI_ENCODING ""
#include "cpu/kernels/vnni.h"
// The kernels come last: they are written in terms of the above.
#include "cpu/kernels/all.h"

namespace hearth::cpu {
extern const Kernels kAvx512Kernels = all_kernels("avx512");
}
