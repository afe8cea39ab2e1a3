#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tensor_type.h"

namespace hearth {

// A tensor as a file stores it: whole rows, one after another.
struct Tensor {
  TensorType type = TensorType::F32;
  std::vector<size_t> shape;  // the row length comes first, as in GGUF
  std::string_view bytes;     // inside a mapped file

  size_t columns() const { return shape[0]; }
  size_t rows() const { return bytes.size() / row_bytes(type, columns()); }
  size_t values() const { return rows() * columns(); }
};

using TensorTable = std::map<std::string, Tensor, std::less<>>;

// The bytes that a tensor of this shape takes. Fails if the shape is impossible.
size_t checked_tensor_bytes(std::string_view name, TensorType type, const std::vector<size_t>& shape);

}  // namespace hearth
