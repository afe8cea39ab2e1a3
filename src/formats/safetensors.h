#pragma once

#include <string_view>

#include "formats/tensor.h"

namespace hearth {

// Parses one safetensors file. The result points into `bytes`, with shapes reversed into GGUF order.
// Integer and boolean tensors, which hold masks and positions rather than weights, are left out.
TensorTable parse_safetensors(std::string_view bytes);

}  // namespace hearth
