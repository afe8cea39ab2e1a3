#include "cpu/encoded_rows.h"

namespace hearth::cpu {

void EncodedRows::need(TensorType type) {
  const InputFormat format = input_format(type);
  const std::span known(forms_.data(), count_);
  if (std::ranges::find(known, format, &Form::format) != known.end()) return;
  forms_[count_++] = {format, stride_};
  // An odd number of cache lines keeps rows out of each other's cache sets.
  stride_ = (stride_ + round_up(input_row_bytes(format, columns_), 64)) | 64;
}

void EncodedRows::fill(const Workspace& space, const NormTask& norm, const float* input, size_t stride,
                       size_t rows, char* memory) {
  memory_ = memory;
  space.for_each_row(rows, columns_, [&](size_t row, size_t thread) {
    const float* values = input + row * stride;
    if (norm.enabled) {
      auto* normalized = reinterpret_cast<float*>(space.private_scratch(thread));
      space.kernels.normalize(norm, values, columns_, normalized);
      values = normalized;
    }
    for (const Form& form : std::span(forms_.data(), count_)) {
      space.kernels.encode(form.format, values, columns_, memory + row * stride_ + form.at);
    }
  });
}

ProductTask EncodedRows::task(const Workspace& space, const Projection& projection, size_t unit, size_t units,
                              size_t thread) const {
  const Matrix& matrix = space.plan.matrices[projection.matrix];
  const size_t strips = divide_up(matrix.rows, space.kernels.strip_rows);
  return {.type = matrix.type,
          .columns = columns_,
          .weights = space.matrix(projection.matrix),
          .first_strip = strips * unit / units,
          .end_strip = strips * (unit + 1) / units,
          .inputs = memory_ + std::ranges::find(forms_, input_format(matrix.type), &Form::format)->at,
          .input_stride = stride_,
          .bias = projection.bias.data(),
          .bias_count = projection.bias.size(),
          .activation = projection.activation,
          .scale = projection.scale,
          .combine = projection.combine,
          .scratch = space.private_scratch(thread)};
}

}  // namespace hearth::cpu
