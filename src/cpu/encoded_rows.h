#pragma once

#include <array>

#include "cpu/ops.h"

namespace hearth::cpu {

// Rows of activations, encoded once for each input format that some matrices need.
class EncodedRows {
 public:
  explicit EncodedRows(size_t columns) : columns_(columns) {}

  void need(TensorType type);

  size_t bytes(size_t rows) const { return rows * stride_; }
  // For each thread: the row after its norm, or the scratch of a product.
  size_t private_bytes() const { return product_scratch_bytes(columns_); }

  // Normalizes and encodes `rows` rows of `input`, `stride` floats apart, into `memory`.
  void fill(const Workspace& space, const NormTask& norm, const float* input, size_t stride, size_t rows,
            char* memory);

  // Part `unit` of `units` of a projection of these rows, lacking the choice of rows and the outputs.
  ProductTask task(const Workspace& space, const Projection& projection, size_t unit, size_t units,
                   size_t thread) const;

 private:
  struct Form {
    InputFormat format;
    size_t at = 0;  // bytes into a row
  };

  size_t columns_;
  std::array<Form, 7> forms_;  // as many as there are input formats
  size_t count_ = 0;
  size_t stride_ = 0;
  const char* memory_ = nullptr;
};

// How many units of work a product of so many rows and packed bytes is worth. A unit takes a few
// microseconds.
inline size_t product_units(size_t rows, size_t weight_bytes) {
  constexpr size_t kUnitBytes = size_t{96} << 10;
  return divide_up(weight_bytes * divide_up(rows, 6), kUnitBytes);
}

}  // namespace hearth::cpu
