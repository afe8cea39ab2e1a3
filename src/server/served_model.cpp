#include "server/served_model.h"

#include <array>

#include "base/log.h"
#include "engine/summary.h"

namespace hearth::server {

Model ModelSetup::build() const {
  return build_model(files, options.engine.quant, options.engine.context, options.engine.pooling);
}

ServedModel::ServedModel(std::string model_name, ModelSetup setup)
    : name(std::move(model_name)),
      path(setup.files.path.string()),
      defaults(setup.defaults),
      parallel(setup.options.scheduler.parallel) {
  const Model model = setup.build();
  const Summary summary = summarize(model);
  size = {0, model.trained_context, model.vocabulary, model.width, summary.parameters, summary.bytes};
  if (model.pooling != Pooling::None) {
    embedder_ = std::make_unique<Embedder>(std::move(setup.files), setup.options.engine);
    purpose = embedder_->ranks() ? Purpose::Rank : Purpose::Embed;
    size.context = embedder_->most_tokens();
    return;
  }

  validate(defaults.request.sampling, model.vocabulary);
  service_ = std::make_unique<Service>(std::move(setup.files), std::move(setup.options));
  size.context = service_->context();
  try {
    service_->chat_template();  // so that the first request does not wait for it
  } catch (const Error& error) {
    log_warning(fmt::format("{} can only complete text: {}", name, error.what()));
  }
}

void ServedModel::require(Purpose wanted) const {
  constexpr std::array kKinds = {"", "a text", "an embedding", "a reranking"};
  if (purpose == wanted) return;
  const char* wanted_kind = kKinds.at(static_cast<size_t>(wanted));
  fail("the model '{}' is {} model, and this endpoint needs {} model; serve one with another -m", name,
       kKinds.at(static_cast<size_t>(purpose)), wanted_kind);
}

Service& ServedModel::service() const {
  require(Purpose::Generate);
  return *service_;
}

Embedder& ServedModel::embedder(Purpose wanted) const {
  require(wanted);
  return *embedder_;
}

}  // namespace hearth::server
