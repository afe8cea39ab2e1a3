#pragma once

#include <vector>

#include "cpu/kernels.h"

namespace hearth::cpu {

// The instruction sets that this processor has, the fastest first.
std::vector<const Kernels*> supported_kernels();

// The one that HEARTH_ISA names, or else the fastest.
const Kernels& chosen_kernels();

}  // namespace hearth::cpu
