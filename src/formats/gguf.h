#pragma once

#include <string_view>

#include "formats/metadata.h"
#include "formats/tensor.h"

namespace hearth {

struct Gguf {
  Metadata metadata;
  TensorTable tensors;
};

// Parses one GGUF file of version 2 or 3. The result points into `bytes`; no tensor data is read.
Gguf parse_gguf(std::string_view bytes);

// Fails if `bytes` are what a failed download leaves behind: nothing, a web page or a Git LFS pointer.
void reject_failed_download(std::string_view bytes);

}  // namespace hearth
