#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "formats/tensor_type.h"

namespace hearth {

struct ModelRequest {
  std::string name;        // a local path, or owner/repo[:quant]
  bool hub_only = false;   // never read `name` as a path
  std::string file = {};   // the exact GGUF file of the repository
  std::string token = {};  // empty: HF_TOKEN, or the one that `hf auth login` stored
  bool offline = false;
  bool weights = true;  // false leaves out a checkpoint's weights; a GGUF comes whole
};

struct ResolvedModel {
  std::filesystem::path path;            // a GGUF file or a checkpoint folder
  std::optional<TensorType> quant = {};  // what :quant asks of a checkpoint
};

// Finds a model on this machine or in the Hugging Face cache, and only then asks the hub and downloads it.
ResolvedModel resolve_model(const ModelRequest& request);

}  // namespace hearth
