#include "formats/matrix.h"

#include "base/arithmetic.h"
#include "formats/convert.h"

namespace hearth {

Matrix as_matrix(const Tensor& tensor) {
  const size_t stride = row_bytes(tensor.type, tensor.columns());
  const auto row = [data = tensor.bytes.data(), stride](size_t index, char* /*scratch*/) {
    return data + index * stride;
  };
  return {tensor.type, tensor.rows(), tensor.columns(), row, tensor.bytes};
}

Matrix select_rows(const Matrix& matrix, size_t first, size_t count, size_t step) {
  Matrix selection = matrix;
  selection.rows = count;
  selection.row = [row = matrix.row, first, step](size_t index, char* scratch) {
    return row(first + index * step, scratch);
  };
  const size_t stride = matrix.mapped.size() / matrix.rows;
  selection.mapped = matrix.mapped.substr(first * stride, count * step * stride);
  return selection;
}

Matrix converted(const Matrix& matrix, TensorType type) {
  // Scratch holds the source's own, then the row as floats, then the result.
  const size_t floats_at = round_up(matrix.scratch_bytes, alignof(float));
  const size_t result_at = floats_at + matrix.columns * sizeof(float);
  Matrix result = matrix;
  result.type = type;
  result.scratch_bytes = result_at + row_bytes(type, matrix.columns);
  result.row = [=](size_t index, char* scratch) {
    const std::span values(reinterpret_cast<float*>(scratch + floats_at), matrix.columns);
    dequantize(matrix.type, matrix.row(index, scratch), values);
    quantize(type, values, scratch + result_at);
    return scratch + result_at;
  };
  return result;
}

}  // namespace hearth
