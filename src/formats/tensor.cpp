#include "formats/tensor.h"

#include "base/error.h"

namespace hearth {

size_t checked_tensor_bytes(std::string_view name, TensorType type, const std::vector<size_t>& shape) {
  constexpr size_t kMostValues = size_t{1} << 48;
  size_t values = 1;
  for (const size_t length : shape) {
    if (length == 0) fail("tensor {} has a dimension of length 0", name);
    if (length > kMostValues / values) fail("tensor {} has impossibly large dimensions", name);
    values *= length;
  }
  const TypeInfo& info = type_info(type);
  if (shape[0] % info.block_values != 0) {
    fail("tensor {} has rows of {} values, but {} needs a multiple of {}", name, shape[0], info.name,
         info.block_values);
  }
  return row_bytes(type, values);
}

}  // namespace hearth
