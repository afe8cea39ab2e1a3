// Any processor. This file also defines what an instruction set must supply.
#include <cstddef>

#include "formats/half.h"

constexpr size_t kVectorBytes = 16;
#include "cpu/kernels/vectors.h"

namespace hearth::cpu {
namespace {

// Input rows that meet a strip's two vectors at once, as registers allow: with block types, whose sums are
// kept both as integers and as floats, and where there is one kind of sum.
constexpr size_t kTileRows = 2;
constexpr size_t kWideTileRows = 4;
// Whether QuadSum<8> takes unsigned weights, rather than signed ones.
constexpr bool kDotTakesUnsigned = false;

// It need not fuse, as long as it always rounds the same way.
HEARTH_INLINE Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }

HEARTH_INLINE Words read_u16(const void* address) {
  return as<Words>(__builtin_convertvector(read<LaneShorts>(address), Ints)) & 0xFFFF;
}

HEARTH_INLINE Floats read_f16(const void* address) {
  const Words bits = read_u16(address);
  Floats values;
  for (size_t lane = 0; lane < kLanes; ++lane) values[lane] = f16_to_float(bits[lane]);
  return values;
}

HEARTH_INLINE Words gather(const uint32_t* table, Words indices) {
  return Words{table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]]};
}

// `table` repeats 16 bytes, and each index is under 16.
inline Bytes look_up(Bytes table, Bytes index) {
  Bytes values;
  for (size_t i = 0; i < kVectorBytes; ++i) values[i] = table[index[i]];
  return values;
}

HEARTH_INLINE Ints low_halves(Ints pairs) { return pairs << 16 >> 16; }

// Each lane adds up products of four weights, of `Bits` bits each, with four int8 inputs of -127 or more.
// `index` counts the calls from 0, and `count` is their number.
template <size_t Bits>
struct QuadSum {
  Ints sum;
  HEARTH_INLINE void add(size_t /*index*/, Bytes weights, Ints inputs) {
    const auto a = as<Shorts>(weights);
    const auto b = as<Shorts>(inputs);
    const auto pairs = as<Ints>((a << 8 >> 8) * (b << 8 >> 8) + (a >> 8) * (b >> 8));
    sum += low_halves(pairs) + (pairs >> 16);
  }
  HEARTH_INLINE Ints total(size_t /*count*/) const { return sum; }
};

// Each lane adds up products of two int16 with two int16.
struct PairSum {
  Words sum{};
  HEARTH_INLINE void add(Shorts a, Ints b) {
    sum += as<Words>(low_halves(as<Ints>(a)) * low_halves(b)) + as<Words>((as<Ints>(a) >> 16) * (b >> 16));
  }
  HEARTH_INLINE Ints total() const { return as<Ints>(sum); }
};

}  // namespace
}  // namespace hearth::cpu

#include "cpu/kernels/all.h"

namespace hearth::cpu {
extern const Kernels kPortableKernels = all_kernels("portable");
}
