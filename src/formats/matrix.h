#pragma once

#include <functional>
#include <string_view>

#include "formats/tensor.h"

namespace hearth {

// A matrix that is read a row at a time, straight from a file or converted on the way.
struct Matrix {
  TensorType type = TensorType::F32;
  size_t rows = 0;
  size_t columns = 0;
  // Returns a row's bytes, which it may have built in `scratch`. Any thread may call it.
  std::function<const char*(size_t row, char* scratch)> row;
  std::string_view mapped;  // the part of a file that the rows come from
  size_t scratch_bytes = 0;

  size_t bytes() const { return rows * row_bytes(type, columns); }
};

// All but the first dimension count as rows.
Matrix as_matrix(const Tensor& tensor);

// Rows first, first + step, ... `count` in all.
Matrix select_rows(const Matrix& matrix, size_t first, size_t count, size_t step = 1);

// The rows of a float matrix in another type, whose blocks must divide them.
Matrix converted(const Matrix& matrix, TensorType type);

}  // namespace hearth
