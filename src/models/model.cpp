#include "models/model.h"

#include <fmt/format.h>

#include <set>

#include "base/error.h"
#include "models/architectures.h"

namespace hearth {
namespace {

constexpr const Architecture* kArchitectures[] = {&kLlama,  &kMistral, &kMixtral,  &kMistral3, &kPhi3,
                                                  &kQwen2,  &kQwen3,   &kQwen3Moe, &kQwen35,   &kQwen35Moe,
                                                  &kGemma3, &kGemma4,  &kGptOss,   &kGpt2,     &kBert};

// The parts of a checkpoint that text never passes through.
constexpr std::string_view kOtherParts[] = {
    "visual", "vision_tower", "multi_modal_projector", "embed_vision", "audio_tower", "embed_audio", "mtp"};

const Architecture& find_architecture(std::string_view name, bool is_checkpoint) {
  std::set<std::string_view> known;
  for (const Architecture* architecture : kArchitectures) {
    for (const std::string_view type : architecture->model_types) {
      if (!type.empty()) known.insert(is_checkpoint ? type : architecture->name);
    }
    if (known.contains(name)) return *architecture;
  }
  fail("the architecture '{:.100}' is not supported; supported ones are {}", name, fmt::join(known, ", "));
}

}  // namespace

Model build_model(const ModelFiles& files, std::optional<TensorType> quant, size_t context, Pooling pooling,
                  bool drafts) {
  Settings settings(files);
  const Architecture& architecture = find_architecture(settings.architecture(), files.is_checkpoint);
  settings.add_defaults(architecture.defaults);
  settings.choice({"", "quantization_config.quant_method"}, {"mxfp4"});
  Weights weights(files, architecture.tensor_names, quant);
  for (const std::string_view part : kOtherParts) weights.ignore(part);

  Builder builder(files, settings, weights, context, read_pooling(files, settings, pooling));
  builder.wants_draft_head = drafts;
  architecture.build(builder);
  weights.require_all_used();
  settings.require(keys::kCausal, builder.is_encoder ? 0 : 1);
  builder.architecture = architecture.name;
  return std::move(static_cast<Model&>(builder));
}

}  // namespace hearth
