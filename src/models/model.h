#pragma once

#include <optional>
#include <string>

#include "formats/model_files.h"
#include "models/pooling.h"
#include "plan/plan.h"

namespace hearth {

struct Model {
  std::string architecture;  // as GGUF files name it
  size_t layers = 0;
  size_t width = 0;
  size_t vocabulary = 0;
  size_t trained_context = 0;
  bool has_position_table = false;  // so no sequence can be longer than the trained context
  bool is_encoder = false;          // each token sees its whole input
  Pooling pooling = Pooling::None;
  std::string_view rank_prompt;  // how a decoder is asked about a {query} and a {document}
  Plan plan;
};

// Checks a model's settings and shapes and builds its plan, which points into `files`.
// `quant` is the type that float matrices take on the way in, a `context` of 0 is the trained one, and
// `pooling` replaces the model's own. With `drafts`, a layer for drafting tokens becomes the plan's draft
// head.
Model build_model(const ModelFiles& files, std::optional<TensorType> quant, size_t context = 0,
                  Pooling pooling = Pooling::None, bool drafts = false);

}  // namespace hearth
