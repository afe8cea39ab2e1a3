#include <fmt/core.h>

#include "base/machine.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "engine/budget.h"
#include "engine/summary.h"

namespace hearth {
namespace {

void print_info(const ModelFlags& flags) {
  const OpenedModel opened = flags.open();
  const Model model = build_model(opened.files, opened.options.quant, opened.options.context);
  const Budget budget(model, opened.options);
  const Summary summary = summarize(model);

  std::string types;
  for (const auto& [type, bytes] : summary.types) {
    types += fmt::format("{}{} {}", types.empty() ? "" : ", ", type_info(type).name, format_bytes(bytes));
  }
  const auto line = [](std::string_view label, const std::string& value) {
    fmt::print("{:<14}{}\n", label, value);
  };
  line("model", printable(opened.files.path.string()));
  line("architecture",
       fmt::format("{}, {} layers of width {}", model.architecture, model.layers, model.width));
  line("parameters", format_parameters(summary.parameters));
  line("types", types);
  line("vocabulary", std::to_string(model.vocabulary));
  line("context", fmt::format("{} tokens (trained on {})", budget.context, model.trained_context));
  line("weights", format_bytes(budget.layout.weight_bytes) +
                      (budget.weights_mapped ? ", mapped from a file because they do not fit" : ""));
  line("workspace", format_bytes(budget.layout.workspace_bytes));
  line("cache", fmt::format("{} when full; taken as it is used, {} for each token",
                            format_bytes(budget.cache_bytes(budget.context)),
                            format_bytes(budget.layout.page_bytes / kPagePositions)));
  line("memory", fmt::format("{} needed, {} available{}", format_bytes(budget.total_bytes()),
                             format_bytes(budget.available),
                             budget.total_bytes() > budget.available ? ": it does not fit" : ""));
  line("processor", fmt::format("{} threads, {}", budget.settings.threads, budget.settings.kernels->name));
}

}  // namespace

Command info_command() {
  const auto flags = std::make_shared<ModelFlags>();
  return {"info", "Show a model's architecture, types, context and memory need", flags->engine_flags(),
          [flags] { print_info(*flags); }};
}

}  // namespace hearth
