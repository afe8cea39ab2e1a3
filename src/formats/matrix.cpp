#include "formats/matrix.h"

#include <cstring>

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

Matrix as_mxfp4_matrix(std::string_view codes, std::string_view exponents, size_t columns) {
  constexpr size_t kCodeBytes = 16;  // of a block
  const size_t blocks = columns / (2 * kCodeBytes);
  const auto row = [=](size_t index, char* scratch) {
    char* output = scratch;
    for (size_t block = index * blocks; block < (index + 1) * blocks; ++block) {
      *output++ = exponents[block];
      // In a GGUF's block, byte j holds values j and j + 16.
      const char* pairs = codes.data() + block * kCodeBytes;
      for (size_t pair = 0; pair < kCodeBytes / 2; ++pair) {
        const auto low = static_cast<uint8_t>(pairs[pair]);
        const auto high = static_cast<uint8_t>(pairs[pair + kCodeBytes / 2]);
        *output++ = static_cast<char>((low & 15) | high << 4);
        *output++ = static_cast<char>(low >> 4 | (high & 240));
      }
    }
    return scratch;
  };
  return {TensorType::MXFP4,
          exponents.size() / blocks,
          columns,
          row,
          codes,
          row_bytes(TensorType::MXFP4, columns)};
}

Matrix select_rows(const Matrix& matrix, RowRange range) {
  Matrix selection = matrix;
  selection.rows = range.count;
  selection.row = [row = matrix.row, range](size_t index, char* scratch) {
    return row(range[index], scratch);
  };
  const size_t stride = matrix.mapped.size() / matrix.rows;
  selection.mapped =
      matrix.mapped.substr(range.first * stride, (range[range.count - 1] + 1 - range.first) * stride);
  return selection;
}

Matrix transposed(const Tensor& tensor, size_t count) {
  const size_t rows = tensor.columns();  // of each result
  const size_t columns = tensor.rows() / count;
  const size_t size = row_bytes(tensor.type, 1);
  const auto row = [=, data = tensor.bytes.data()](size_t index, char* scratch) {
    const char* source = data + (index / rows * rows * columns + index % rows) * size;
    for (size_t column = 0; column < columns; ++column, source += rows * size) {
      size == 4 ? std::memcpy(scratch + column * 4, source, 4) : std::memcpy(scratch + column * 2, source, 2);
    }
    return scratch;
  };
  return {tensor.type, count * rows, columns, row, tensor.bytes, columns * size};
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
