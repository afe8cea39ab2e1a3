#pragma once

#include "models/settings.h"
#include "models/weights.h"
#include "plan/ops.h"

namespace hearth {

// Rotary positions over a head's first `dimensions`, with no scaling.
Rotation plain_rotation(size_t dimensions, float base);

// The model's own rotation: its base, and linear, Llama 3 or YaRN scaling.
Rotation read_rotation(const Settings& settings, Weights& weights, size_t head_size);

}  // namespace hearth
