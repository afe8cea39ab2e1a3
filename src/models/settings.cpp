#include "models/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/json.h"
#include "base/limits.h"

namespace hearth {
namespace {

// Removes and returns the text before the first `separator`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), first.size() + 1));
  return first;
}

const Json* follow(const Json* value, std::string_view path) {
  while (!path.empty()) {
    const auto member = value->find(std::string(take_until(path, '.')));
    if (member == value->end() || member->is_null()) return nullptr;
    value = &*member;
  }
  return value;
}

double number_in(const Json& value, const std::string& name) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_number()) fail("the model's {} must be a number, not {:.40}", name, value.dump());
  return value.get<double>();
}

size_t checked_count(double value, size_t least, size_t most, const std::string& name) {
  if (value >= static_cast<double>(least) && value <= static_cast<double>(most) &&
      value == std::floor(value)) {
    return static_cast<size_t>(value);
  }
  fail("the model's {} is {}, but must be a whole number from {} to {}", name, value, least, most);
}

void require_entries(size_t entries, size_t needed, const std::string& name) {
  if (entries != needed) fail("the model's {} has {} entries, but needs {}", name, entries, needed);
}

}  // namespace

Settings::Settings(const ModelFiles& files) : metadata_(files.metadata) {
  if (!files.is_checkpoint) {
    architecture_ = metadata_.text("general.architecture");
    return;
  }
  config_ = std::make_unique<Json>(read_json_file(files.path / "config.json"));
  if (const Json* text_model = follow(config_.get(), "text_config"); text_model && text_model->is_object()) {
    config_->update(Json(*text_model));  // a multimodal model's settings
  }
  architecture_ = text({"", "model_type"}, "");
  if (architecture_.empty()) fail("{} has no model_type", (files.path / "config.json").string());
}

Settings::~Settings() = default;

void Settings::add_defaults(std::string_view json) {
  if (!config_) return;
  const Json defaults = parse_json(json, "the defaults");
  // A key that is null stays so: it turns its feature off.
  for (const auto& [key, value] : defaults.items()) config_->emplace(key, Json(value));
}

const Json* Settings::find(Key key) const {
  for (std::string_view paths = key.checkpoint; !paths.empty();) {
    if (const Json* value = follow(config_.get(), take_until(paths, '|'))) return value;
  }
  return nullptr;
}

bool Settings::has(Key key) const { return config_ ? find(key) != nullptr : metadata_.has(name(key)); }

std::string Settings::name(Key key) const {
  if (!config_) return fmt::format("{}.{}", architecture_, key.gguf);
  std::string_view path = key.checkpoint.substr(0, key.checkpoint.find('|'));
  for (const Json* value = find(key); value != nullptr && follow(config_.get(), path) != value;) {
    path = take_until(key.checkpoint, '|');
  }
  return fmt::format("{} in config.json", path);
}

bool Settings::is_array(Key key) const {
  return config_ ? has(key) && find(key)->is_array() : metadata_.is_array(name(key));
}

double Settings::number(Key key) const {
  if (!has(key)) fail("the model lacks the setting {}", name(key));
  return config_ ? number_in(*find(key), name(key)) : metadata_.real(name(key));
}

size_t Settings::count(Key key, size_t least, size_t most, std::optional<size_t> fallback) const {
  return checked_count(fallback && !has(key) ? static_cast<double>(*fallback) : number(key), least, most,
                       name(key));
}

float Settings::real(Key key, std::optional<float> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const double value = number(key);
  if (std::isnan(value) || value < 0 || value > 1e30) {
    fail("the model's {} is {}, but must be finite and not negative", name(key), value);
  }
  return static_cast<float>(value);
}

bool Settings::flag(Key key, bool fallback) const { return has(key) ? number(key) != 0 : fallback; }

std::string Settings::text(Key key, std::string_view fallback) const {
  if (!has(key)) return std::string(fallback);
  if (!config_) return std::string(metadata_.text(name(key)));
  if (!find(key)->is_string()) fail("the model's {} must be a string", name(key));
  return find(key)->get<std::string>();
}

std::vector<size_t> Settings::counts(Key key, size_t layers, size_t least, size_t most,
                                     std::optional<size_t> fallback) const {
  if (!is_array(key)) return std::vector(layers, count(key, least, most, fallback));
  const std::string label = name(key);
  std::vector<size_t> result;
  if (config_) {
    for (const Json& item : *find(key))
      result.push_back(checked_count(number_in(item, label), least, most, label));
  } else {
    for (const int64_t item : metadata_.integers(label)) {
      result.push_back(checked_count(static_cast<double>(item), least, most, label));
    }
  }
  require_entries(result.size(), layers, label);
  return result;
}

std::vector<float> Settings::factors(Key key, size_t size) const {
  if (!config_ || !is_array(key)) fail("the model's {} must be an array of numbers", name(key));
  require_entries(find(key)->size(), size, name(key));
  std::vector<float> result;
  for (const Json& item : *find(key)) {
    const double value = number_in(item, name(key));
    if (value < 1e-30 || value > 1e30)
      fail("the model's {} holds {}, but must be positive", name(key), value);
    result.push_back(static_cast<float>(value));
  }
  return result;
}

std::vector<bool> Settings::layers_of_kind(Key key, size_t layers, std::string_view kind,
                                           size_t usual_period) const {
  std::vector<bool> result;
  if (!is_array(key)) {
    const size_t period = count(key, 1, limits::kLayers, usual_period);
    while (result.size() < layers) result.push_back((result.size() + 1) % period != 0);
  } else if (!config_) {
    for (const size_t flag : counts(key, layers, 0, 1)) result.push_back(flag != 0);
  } else {
    for (const Json& item : *find(key)) {
      result.push_back(item == kind);
      if (result.back() || item == "full_attention") continue;
      fail("the model's {} holds {:.40}; supported are {} and full_attention", name(key), item.dump(), kind);
    }
  }
  require_entries(result.size(), layers, name(key));
  return result;
}

size_t Settings::choice(Key key, std::initializer_list<std::string_view> values) const {
  const std::string value = text(key, *values.begin());
  const auto* found = std::ranges::find(values, value);
  if (found == values.end()) {
    fail("the model's {} is '{:.40}'; supported values are {}", name(key), value, fmt::join(values, ", "));
  }
  return found - values.begin();
}

void Settings::require(Key key, double value) const {
  if (has(key) && static_cast<float>(number(key)) != static_cast<float>(value)) {
    fail("the model's {} is {:g}, but only {:g} is supported", name(key), number(key), value);
  }
}

}  // namespace hearth
