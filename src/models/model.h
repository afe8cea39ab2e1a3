#pragma once

#include <optional>
#include <string>

#include "formats/model_files.h"
#include "plan/plan.h"

namespace hearth {

struct Model {
  std::string architecture;  // as GGUF files name it
  size_t layers = 0;
  size_t width = 0;
  size_t trained_context = 0;
  Plan plan;
};

// Checks a model's settings and shapes and builds its plan, which points into `files`.
// `quant` is the type that float matrices take on the way in.
Model build_model(const ModelFiles& files, std::optional<TensorType> quant);

}  // namespace hearth
