#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "engine/engine.h"
#include "formats/model_files.h"
#include "sampling/options.h"

namespace hearth {

constexpr const char* kDefaultModel = "HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0";

struct OpenedModel {
  ModelFiles files;
  EngineOptions options;
};

// The flags that commands share. The flags point into this object, so it must outlive them.
struct ModelFlags {
  std::optional<std::string> model;  // without this or a repository, the default model
  std::optional<std::string> repository;
  std::string file;
  std::string token;
  bool offline = false;

  std::string quant;
  int64_t threads = 0;
  int64_t context = 0;
  std::string key_type = "f16";
  std::string value_type = "f16";

  // -m, -hf, -hff, -hft and --offline, followed by `more`.
  std::vector<Command::Flag> source_flags(const std::vector<Command::Flag>& more = {});
  // --quant, -ctk and -ctv, followed by `more`.
  std::vector<Command::Flag> type_flags(const std::vector<Command::Flag>& more = {});
  // The source and type flags, -t and -c, followed by `more`.
  std::vector<Command::Flag> engine_flags(const std::vector<Command::Flag>& more = {});

  // Both download the model if need be. The second fetches no weights where they are separate files.
  OpenedModel open() const;
  ModelFiles open_vocabulary() const;

  bool is_default() const { return !model && !repository; }
  // What the model's makers recommend.
  SamplingOptions sampling(const ModelFiles& files) const;
};

// The value of --pooling; empty is the model's own.
Pooling pooling_named(const std::string& name);

}  // namespace hearth
