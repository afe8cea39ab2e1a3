// AVX2 with FMA and F16C.
#include "cpu/kernels/avx.h"

namespace hearth::cpu {
namespace {

constexpr size_t kTileRows = 5;
constexpr size_t kWideTileRows = 5;
constexpr bool kDotTakesUnsigned = false;

HEARTH_INLINE Ints multiply_pairs(Shorts a, Shorts b) {
  return as<Ints>(_mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b)));
}

// Keeps GCC from regrouping a chain of integer additions into a tree that needs more registers than there
// are.
template <class Vector>
HEARTH_INLINE void settle(Vector& sum) {
  asm("" : "+x"(sum));
}

// Products of narrow codes are summed in 16 bits for as long as they cannot overflow.
template <size_t Bits>
struct QuadSum {
  static constexpr size_t kNarrowSteps = Bits >= 7 ? 1 : size_t{128} >> Bits;

  Ints wide;
  Shorts narrow{};

  HEARTH_INLINE void add(size_t index, Bytes weights, Ints inputs) {
    auto left = as<__m256i>(weights);
    auto right = as<__m256i>(inputs);
    if constexpr (Bits == 8) {
      right = _mm256_sign_epi8(right, left);
      left = _mm256_abs_epi8(left);
    }
    const auto products = as<Shorts>(_mm256_maddubs_epi16(left, right));
    narrow += products;
    if ((index + 1) % kNarrowSteps == 0) {
      wide += multiply_pairs(narrow, Shorts{} + 1);
      narrow = Shorts{};
      settle(wide);
    } else {
      settle(narrow);
    }
  }
  HEARTH_INLINE Ints total(size_t count) const {
    return count % kNarrowSteps == 0 ? wide : wide + multiply_pairs(narrow, Shorts{} + 1);
  }
};

struct PairSum {
  Ints sum{};
  HEARTH_INLINE void add(Shorts a, Ints b) {
    sum += multiply_pairs(a, as<Shorts>(b));
    settle(sum);
  }
  HEARTH_INLINE Ints total() const { return sum; }
};

}  // namespace
}  // namespace hearth::cpu

#include "cpu/kernels/all.h"

namespace hearth::cpu {
extern const Kernels kAvx2Kernels = all_kernels("avx2");
}
