#pragma once

#include <cstddef>
#include <cstdint>

// Vector types of the width that the including instruction set has put in kVectorBytes.
//
// Every header in this folder is compiled once for each set, so all that it defines has internal linkage, and
// it uses nothing inline from the standard library: the linker could hand that copy to a processor without
// the set.
namespace hearth::cpu {
namespace {

#define HEARTH_INLINE [[gnu::always_inline]] inline
#define HEARTH_UNROLL _Pragma("GCC unroll 32")

constexpr size_t kLanes = kVectorBytes / 4;
constexpr size_t kTileLanes = 2 * kLanes;  // every tile is two vectors wide
constexpr size_t kTileBytes = 2 * kVectorBytes;

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Ints = int32_t __attribute__((vector_size(kVectorBytes)));
using Words = uint32_t __attribute__((vector_size(kVectorBytes)));
using Shorts = int16_t __attribute__((vector_size(kVectorBytes)));
using UnsignedShorts = uint16_t __attribute__((vector_size(kVectorBytes)));
using Bytes = uint8_t __attribute__((vector_size(kVectorBytes)));
// One narrow value for each lane.
using LaneShorts = int16_t __attribute__((vector_size(kLanes * 2)));
using LaneBytes = int8_t __attribute__((vector_size(kLanes)));

template <class T>
HEARTH_INLINE T read(const void* address) {
  T value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
HEARTH_INLINE void write(void* address, T value) {
  __builtin_memcpy(address, &value, sizeof value);
}

template <class To, class From>
HEARTH_INLINE To as(From value) {
  return __builtin_bit_cast(To, value);
}

template <class T>
HEARTH_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

template <class T>
HEARTH_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

HEARTH_INLINE Floats splat(float value) { return value - Floats{}; }
HEARTH_INLINE Ints splat(int32_t value) { return value + Ints{}; }
HEARTH_INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

}  // namespace
}  // namespace hearth::cpu
