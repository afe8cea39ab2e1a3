#include "sampling/options.h"

#include <cmath>

#include "base/error.h"
#include "base/json.h"
#include "formats/model_files.h"

namespace hearth {
namespace {

void read_gguf_keys(const Metadata& keys, SamplingOptions& options) {
  options.repeat_last_n = keys.integer("general.sampling.penalty_last_n", options.repeat_last_n);
  options.repeat_penalty = keys.real("general.sampling.penalty_repeat", options.repeat_penalty);
  options.top_k = keys.integer("general.sampling.top_k", options.top_k);
  options.top_p = keys.real("general.sampling.top_p", options.top_p);
  options.min_p = keys.real("general.sampling.min_p", options.min_p);
  options.temperature = keys.real("general.sampling.temp", options.temperature);
}

void read_generation_config(const std::filesystem::path& path, SamplingOptions& options) {
  const Json config = read_json_file(path);
  if (!config.is_object()) fail("{} must hold a JSON object", path.string());
  const auto read = [&](const char* key, auto& value) {
    const auto found = config.find(key);
    if (found == config.end() || found->is_null()) return;
    if (!found->is_number()) fail("{} in {} must be a number", key, path.string());
    found->get_to(value);
  };
  read("repetition_penalty", options.repeat_penalty);
  read("top_k", options.top_k);
  read("top_p", options.top_p);
  read("min_p", options.min_p);
  read("temperature", options.temperature);
  if (config.contains("do_sample") && config["do_sample"] == false) options.temperature = 0;
}

void require(bool holds, const char* name, const char* range, double value) {
  if (!holds || !std::isfinite(value)) fail("{} must be {}, not {}", name, range, value);
}

}  // namespace

SamplingOptions model_sampling(const ModelFiles& files) {
  SamplingOptions options;
  if (!files.is_checkpoint) {
    read_gguf_keys(files.metadata, options);
  } else if (const auto path = files.path / "generation_config.json"; std::filesystem::exists(path)) {
    read_generation_config(path, options);
  }
  return options;
}

void validate(const SamplingOptions& options, size_t vocabulary) {
  for (const auto& [token, bias] : options.logit_bias) {
    if (token < 0 || static_cast<size_t>(token) >= vocabulary) {
      fail("logit_bias names token {}, but the ids run from 0 to {}", token, vocabulary - 1);
    }
    if (std::isnan(bias)) fail("logit_bias for token {} is not a number", token);
  }
  require(options.repeat_last_n >= -1, "repeat_last_n", "-1 or more", options.repeat_last_n);
  require(options.repeat_penalty > 0, "repeat_penalty", "above 0 (1 is off)", options.repeat_penalty);
  require(true, "presence_penalty", "a finite number", options.presence_penalty);
  require(true, "frequency_penalty", "a finite number", options.frequency_penalty);
  require(options.top_p >= 0 && options.top_p <= 1, "top_p", "from 0 to 1", options.top_p);
  require(options.min_p >= 0 && options.min_p <= 1, "min_p", "from 0 to 1", options.min_p);
  require(true, "temperature", "a finite number", options.temperature);
}

}  // namespace hearth
