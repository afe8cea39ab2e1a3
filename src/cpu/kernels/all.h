#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/attention.h"
#include "cpu/kernels/ceilings.h"
#include "cpu/kernels/heads.h"
#include "cpu/kernels/product.h"
#include "cpu/kernels/recurrent.h"
#include "cpu/kernels/rows.h"

namespace hearth::cpu {
namespace {

constexpr Kernels all_kernels(const char* name) {
  return {name,   kStripRows, normalize, encode,   multiply,   rotate,      encode_query,      store_position,
          attend, fold,       finish,    convolve, delta_rule, read_memory, multiply_registers};
}

}  // namespace
}  // namespace hearth::cpu
