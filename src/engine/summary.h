#pragma once

#include <string>
#include <vector>

#include "models/model.h"

namespace hearth {

// A model's matrices in figures, in the types that they are run in.
struct Summary {
  struct Share {
    TensorType type;
    size_t bytes;
  };

  size_t parameters = 0;
  size_t bytes = 0;
  std::vector<Share> types;  // the largest first
};

Summary summarize(const Model& model);

// "362 M", "8.03 B"
std::string format_parameters(size_t count);

}  // namespace hearth
