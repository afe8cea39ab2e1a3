#pragma once

#include "base/thread_pool.h"
#include "formats/matrix.h"

namespace hearth::cpu {

size_t packed_bytes(const Matrix& matrix, size_t strip_rows);

// Rearranges a matrix, without loss, as packed_layout.h describes. `output` must be zeroed: rows past the
// last stay so. The source's pages leave memory as they are read, so the weights are never resident twice.
void pack(const Matrix& matrix, size_t strip_rows, ThreadPool& pool, char* output);

}  // namespace hearth::cpu
