#pragma once

#include <filesystem>
#include <vector>

#include "base/file.h"
#include "formats/metadata.h"
#include "formats/tensor.h"

namespace hearth {

// The mapped files of one model: a GGUF with its shards, or a Hugging Face checkpoint folder.
struct ModelFiles {
  std::filesystem::path path;  // the first GGUF file, or the folder
  bool is_checkpoint = false;
  Metadata metadata;    // empty for a checkpoint, whose settings are JSON files in the folder
  TensorTable tensors;  // under the files' own names; empty for a vocabulary without weights
  std::vector<MappedFile> mappings;
};

// Reads headers only. `path` is a GGUF file (any shard), a folder, or a safetensors file in such a folder.
ModelFiles open_model(const std::filesystem::path& path);

}  // namespace hearth
