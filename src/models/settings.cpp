#include "models/settings.h"

#include <cmath>

#include "base/error.h"
#include "base/json.h"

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

}  // namespace

Settings::Settings(const ModelFiles& files) : metadata_(files.metadata) {
  if (!files.is_checkpoint) {
    architecture_ = metadata_.text("general.architecture");
    return;
  }
  config_ = std::make_unique<Json>(read_json_file(files.path / "config.json"));
  architecture_ = text({"", "model_type"}, "");
  if (architecture_.empty()) fail("{} has no model_type", (files.path / "config.json").string());
}

Settings::~Settings() = default;

const Json* Settings::find(Key key) const {
  for (std::string_view paths = key.checkpoint; !paths.empty();) {
    if (const Json* value = follow(config_.get(), take_until(paths, '|'))) return value;
  }
  return nullptr;
}

bool Settings::has(Key key) const { return config_ ? find(key) != nullptr : metadata_.has(name(key)); }

std::string Settings::name(Key key) const {
  if (config_) return fmt::format("{} in config.json", take_until(key.checkpoint, '|'));
  return fmt::format("{}.{}", architecture_, key.gguf);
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
  std::vector<size_t> result;
  if (config_ && has(key) && find(key)->is_array()) {
    for (const Json& item : *find(key))
      result.push_back(checked_count(number_in(item, name(key)), least, most, name(key)));
  } else if (!config_ && metadata_.is_array(name(key))) {
    for (const int64_t item : metadata_.integers(name(key))) {
      result.push_back(checked_count(static_cast<double>(item), least, most, name(key)));
    }
  } else {
    result.assign(layers, count(key, least, most, fallback));
  }
  if (result.size() != layers)
    fail("the model's {} has {} entries for {} layers", name(key), result.size(), layers);
  return result;
}

}  // namespace hearth
