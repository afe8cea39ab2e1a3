#pragma once

#include <cstdint>

namespace hearth {

enum class Activation : uint8_t {
  None,
  Silu,
  Sigmoid,
  Tanh,
  GeluTanh,
  GeluErf,
  ClampedGate,  // a * sigmoid(1.702 a), with a = min(x, 7)
  ClampedUp,    // clamp(x, -7, 7) + 1
};

// How a result meets what its buffer already holds.
enum class Combine : uint8_t { Store, Add, Multiply };

}  // namespace hearth
