#pragma once

#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/model_files.h"

namespace hearth {

// One setting under its two names: a GGUF key, without the architecture's prefix, and a dotted path in a
// checkpoint's config.json, where "a|b" means the first that is there. Either is empty if that format lacks
// it.
struct Key {
  std::string_view gguf;
  std::string_view checkpoint;
};

// A model's hyperparameters. Getters fail, naming the key as the file spells it, if it has the wrong type or
// range, or if it is missing and there is no fallback.
class Settings {
 public:
  explicit Settings(const ModelFiles& files);
  ~Settings();

  // general.architecture, or the model_type of a checkpoint's text model.
  const std::string& architecture() const { return architecture_; }

  // Takes a JSON object with the values of the keys that a checkpoint's config.json may leave out.
  void add_defaults(std::string_view json);

  bool has(Key key) const;
  std::string name(Key key) const;

  // From `least` to `most`.
  size_t count(Key key, size_t least, size_t most, std::optional<size_t> fallback = {}) const;
  // Finite and not negative.
  float real(Key key, std::optional<float> fallback = {}) const;
  bool flag(Key key, bool fallback) const;
  std::string text(Key key, std::string_view fallback) const;
  // An array with one count for each layer, or one count for them all.
  std::vector<size_t> counts(Key key, size_t layers, size_t least, size_t most,
                             std::optional<size_t> fallback = {}) const;
  // The `size` positive numbers of an array in config.json.
  std::vector<float> factors(Key key, size_t size) const;

  // For each layer, whether it is of `kind` and not of full attention. The setting is an array of flags or
  // of kinds, or says that every so many layers there is one of full attention.
  std::vector<bool> layers_of_kind(Key key, size_t layers, std::string_view kind, size_t usual_period) const;

  // The index of the setting among the supported `values`; 0 if it is missing.
  size_t choice(Key key, std::initializer_list<std::string_view> values) const;
  // Fails unless the setting is missing or has the one `value` that is supported. False is 0, and true 1.
  void require(Key key, double value) const;

 private:
  const nlohmann::ordered_json* find(Key key) const;
  double number(Key key) const;
  bool is_array(Key key) const;

  const Metadata& metadata_;
  std::unique_ptr<nlohmann::ordered_json> config_;  // null for a GGUF
  std::string architecture_;
};

}  // namespace hearth
