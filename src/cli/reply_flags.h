#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "service/request.h"

namespace hearth {

// The flags that say how a reply is drawn and when it ends. They point into this object.
struct ReplyFlags {
  int64_t max_tokens = -1;
  int64_t seed = -1;
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repeat_penalty;
  std::optional<int64_t> repeat_last_n;
  std::optional<double> presence_penalty;
  std::optional<double> frequency_penalty;
  std::vector<std::string> logit_bias;
  std::vector<std::string> stop_strings;
  bool ignore_eos = false;
  std::optional<std::string> json_schema, json_schema_file, grammar, grammar_file;
  mutable std::optional<Constraint> constraint;  // read once, as the file may be a pipe

  std::vector<Command::Flag> flags();

  // `defaults`, with each flag that was given in its place.
  Request options(SamplingOptions defaults) const;
};

}  // namespace hearth
