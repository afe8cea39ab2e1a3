// AVX2 with the 256-bit VNNI of recent laptop processors.
#include "cpu/kernels/avx.h"

namespace hearth::cpu {
namespace {

constexpr size_t kTileRows = 5;
constexpr size_t kWideTileRows = 6;
constexpr bool kDotTakesUnsigned = true;

}  // namespace
}  // namespace hearth::cpu

#define HEARTH_VNNI_ENCODING "%{vex%} "
#include "cpu/kernels/vnni.h"
// The kernels come last: they are written in terms of the above.
#include "cpu/kernels/all.h"

namespace hearth::cpu {
extern const Kernels kAvxVnniKernels = all_kernels("avxvnni");
}
