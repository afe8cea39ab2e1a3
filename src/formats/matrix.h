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

// MXFP4 as checkpoints store it: the codes, neighbours sharing a byte, and apart from them the exponents.
Matrix as_mxfp4_matrix(std::string_view codes, std::string_view exponents, size_t columns);

// `count` rows in groups of `group`. The groups start at first, first + step, ...
struct RowRange {
  size_t first = 0;
  size_t count = 0;
  size_t step = 1;
  size_t group = 1;

  size_t operator[](size_t index) const { return first + index / group * step + index % group; }
};

Matrix select_rows(const Matrix& matrix, RowRange range);

// Transposes each of the `count` matrices that lie one below the other in a tensor of floats.
Matrix transposed(const Tensor& tensor, size_t count);

// The rows of a float matrix in another type, whose blocks must divide them.
Matrix converted(const Matrix& matrix, TensorType type);

}  // namespace hearth
