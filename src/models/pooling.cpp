#include "models/pooling.h"

#include "base/error.h"
#include "base/json.h"
#include "models/settings.h"

namespace hearth {
namespace {

// Older files have a flag for each mode, and newer ones name the mode.
Pooling read_pooling_module(const std::filesystem::path& path) {
  constexpr std::string_view kFlag = "pooling_mode_";
  const Json config = read_json_file(path);
  std::string mode = config.value("pooling_mode", "");
  for (const auto& [key, value] : config.items()) {
    if (key.starts_with(kFlag) && value == true)
      mode += (mode.empty() ? "" : " and ") + key.substr(kFlag.size());
  }
  if (mode == "mean" || mode == "mean_tokens") return Pooling::Mean;
  if (mode == "cls" || mode == "cls_token") return Pooling::First;
  if (mode == "lasttoken") return Pooling::Last;
  fail("{} asks for the pooling '{:.100}'; supported are mean, cls and lasttoken", path.string(), mode);
}

Pooling read_modules(const std::filesystem::path& path, Pooling pooling) {
  for (const Json& module : read_json_file(path)) {
    const auto type = module.at("type").get<std::string>();
    if (type.ends_with(".Transformer") || type.ends_with(".Normalize")) continue;
    if (!type.ends_with(".Pooling"))
      fail("{} has the module {:.100}, which is not supported", path.string(), type);
    if (pooling != Pooling::None) continue;
    const auto folder = std::filesystem::path(module.at("path").get<std::string>()).filename();
    pooling = read_pooling_module(path.parent_path() / folder / "config.json");
  }
  return pooling;
}

}  // namespace

Pooling read_pooling(const ModelFiles& files, const Settings& settings, Pooling requested) {
  const std::filesystem::path modules = files.path / "modules.json";
  if (files.is_checkpoint && requested != Pooling::Rank && std::filesystem::exists(modules)) {
    try {
      return read_modules(modules, requested);
    } catch (const Json::exception& error) {
      fail("{} or the pooling that it names is damaged: {}", modules.string(), error.what());
    }
  }
  if (requested != Pooling::None) return requested;
  return static_cast<Pooling>(settings.count({"pooling_type", ""}, 0, static_cast<size_t>(Pooling::Rank), 0));
}

}  // namespace hearth
