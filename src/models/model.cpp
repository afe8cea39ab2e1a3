#include "models/model.h"

#include "base/error.h"
#include "base/limits.h"
#include "models/architectures.h"

namespace hearth {
namespace {

struct Architecture {
  std::string_view name;        // general.architecture in a GGUF
  std::string_view model_type;  // in a checkpoint's config.json
  void (*build)(Builder&);
  TensorNames (*checkpoint_names)() = decoder_tensor_names;
};

constexpr Architecture kArchitectures[] = {
    {"llama", "llama", build_llama},
    {"qwen2", "qwen2", build_qwen2},
    {"qwen3", "qwen3", build_qwen3},
};

const Architecture& find_architecture(std::string_view name, bool is_checkpoint) {
  std::string known;
  for (const Architecture& architecture : kArchitectures) {
    const std::string_view spelling = is_checkpoint ? architecture.model_type : architecture.name;
    if (spelling == name) return architecture;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", spelling);
  }
  fail("the architecture '{:.100}' is not supported; supported ones are {}", name, known);
}

}  // namespace

Model build_model(const ModelFiles& files, std::optional<TensorType> quant) {
  const Settings settings(files);
  const Architecture& architecture = find_architecture(settings.architecture(), files.is_checkpoint);
  Weights weights(files, architecture.checkpoint_names(), quant);
  weights.ignore("rotary_emb.inv_freq");  // older checkpoints saved what the settings already say
  Builder builder(files, settings, weights);
  architecture.build(builder);
  weights.require_all_used();
  return {std::string(architecture.name), builder.layers, builder.width,
          settings.count(keys::kContext, 1, limits::kContext), std::move(builder.plan)};
}

}  // namespace hearth
