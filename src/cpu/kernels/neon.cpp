// Arm NEON with the dot product extension.
#include <arm_neon.h>

#include <cstddef>

constexpr size_t kVectorBytes = 16;
#include "cpu/kernels/vectors.h"

namespace hearth::cpu {
namespace {

constexpr size_t kTileRows = 6;
constexpr size_t kWideTileRows = 6;
constexpr bool kDotTakesUnsigned = false;

HEARTH_INLINE Floats fma(Floats a, Floats b, Floats c) {
  return as<Floats>(vfmaq_f32(as<float32x4_t>(c), as<float32x4_t>(a), as<float32x4_t>(b)));
}
HEARTH_INLINE Floats read_f16(const void* address) {
  return as<Floats>(vcvt_f32_f16(read<float16x4_t>(address)));
}
HEARTH_INLINE Words read_u16(const void* address) { return as<Words>(vmovl_u16(read<uint16x4_t>(address))); }
HEARTH_INLINE Words gather(const uint32_t* table, Words indices) {
  return Words{table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]]};
}
HEARTH_INLINE Bytes look_up(Bytes table, Bytes index) {
  return as<Bytes>(vqtbl1q_u8(as<uint8x16_t>(table), as<uint8x16_t>(index)));
}

template <size_t Bits>
struct QuadSum {
  Ints sum;
  HEARTH_INLINE void add(size_t /*index*/, Bytes weights, Ints inputs) {
    sum = as<Ints>(vdotq_s32(as<int32x4_t>(sum), as<int8x16_t>(weights), as<int8x16_t>(inputs)));
  }
  HEARTH_INLINE Ints total(size_t /*count*/) const { return sum; }
};

// The two halves of each pair are summed apart, and meet at the end.
struct PairSum {
  int32x4_t low{};
  int32x4_t high{};
  HEARTH_INLINE void add(Shorts a, Ints b) {
    low = vmlal_s16(low, vget_low_s16(as<int16x8_t>(a)), vget_low_s16(as<int16x8_t>(b)));
    high = vmlal_high_s16(high, as<int16x8_t>(a), as<int16x8_t>(b));
  }
  HEARTH_INLINE Ints total() const { return as<Ints>(vpaddq_s32(low, high)); }
};

}  // namespace
}  // namespace hearth::cpu

#include "cpu/kernels/all.h"

namespace hearth::cpu {
extern const Kernels kNeonKernels = all_kernels("neon");
}
