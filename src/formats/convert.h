#pragma once

#include <span>

#include "formats/tensor_type.h"

namespace hearth {

// Fills `values`, a whole number of blocks, from `bytes`.
void dequantize(TensorType type, const char* bytes, std::span<float> values);

// Fails, with the list of those that it can, unless quantize() writes this type.
void require_quantizable(TensorType type);

// The type of this name, in any case. Fails in the same way.
TensorType quant_from_name(std::string_view name);

// Writes `values`, a whole number of blocks, to `bytes`.
void quantize(TensorType type, std::span<const float> values, char* bytes);

}  // namespace hearth
