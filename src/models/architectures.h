#pragma once

#include <array>

#include "models/builder.h"

namespace hearth {

struct Architecture {
  std::string_view name;                        // general.architecture in a GGUF
  std::array<std::string_view, 3> model_types;  // in a checkpoint's config.json
  void (*build)(Builder&);
  // What transformers assumes where config.json is silent, if it differs from what the blocks assume.
  std::string_view defaults = "{}";
  TensorNames tensor_names = {};
};

// Each is defined in the file of its family, and listed in model.cpp.
extern const Architecture kLlama, kMistral, kMixtral, kMistral3, kPhi3, kQwen2, kQwen3, kQwen3Moe;
extern const Architecture kQwen35, kQwen35Moe;
extern const Architecture kGemma3, kGemma4;
extern const Architecture kGptOss;
extern const Architecture kGpt2;
extern const Architecture kBert;

}  // namespace hearth
