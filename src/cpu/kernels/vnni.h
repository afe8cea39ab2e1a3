#pragma once

// Integer dot products for both widths of VNNI. They are assembly because GCC 12 copies the sum before and
// after each intrinsic.
namespace hearth::cpu {
namespace {

template <size_t Bits>
struct QuadSum {
  Ints sum;
  HEARTH_INLINE void add(size_t /*index*/, Bytes weights, Ints inputs) {
    asm(HEARTH_VNNI_ENCODING "vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(inputs));
  }
  HEARTH_INLINE Ints total(size_t /*count*/) const { return sum; }
};

struct PairSum {
  Ints sum{};
  HEARTH_INLINE void add(Shorts a, Ints b) {
    asm(HEARTH_VNNI_ENCODING "vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  }
  HEARTH_INLINE Ints total() const { return sum; }
};

}  // namespace
}  // namespace hearth::cpu
