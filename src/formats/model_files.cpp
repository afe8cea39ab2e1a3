#include "formats/model_files.h"

#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/limits.h"
#include "formats/gguf.h"
#include "formats/safetensors.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

// Maps a file into `files` and parses it, with the file's name in front of any error.
template <class Parse>
auto map_and_parse(ModelFiles& files, const fs::path& path, Parse parse) {
  const std::string_view bytes = files.mappings.emplace_back(path).bytes();
  try {
    return parse(bytes);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

void add_tensors(ModelFiles& files, TensorTable tensors, const fs::path& path) {
  files.tensors.merge(tensors);
  if (!tensors.empty()) fail("{}: tensor {} is also in another shard", path.string(), tensors.begin()->first);
}

void require_shard(const fs::path& path) {
  std::error_code unreadable;
  if (!fs::exists(path, unreadable)) fail("the shard {} is missing; download all of them", path.string());
}

std::string shard_suffix(int64_t index, int64_t count) {
  return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
}

ModelFiles open_gguf(const fs::path& path) {
  ModelFiles files;
  files.path = path;
  Gguf given = map_and_parse(files, path, parse_gguf);
  const int64_t count = given.metadata.integer("split.count", 1);
  if (count <= 1) {
    files.metadata = std::move(given.metadata);
    files.tensors = std::move(given.tensors);
    return files;
  }

  const int64_t given_index = given.metadata.integer("split.no");
  if (count > static_cast<int64_t>(limits::kShards) || given_index < 0 || given_index >= count) {
    fail("{} says it is shard {} of {}; the limit is {} shards", path.string(), given_index, count,
         limits::kShards);
  }
  std::string prefix = path.string();
  const std::string suffix = shard_suffix(given_index, count);
  if (!prefix.ends_with(suffix)) fail("{} is a shard, so its name must end in {}", prefix, suffix);
  prefix.resize(prefix.size() - suffix.size());

  files.mappings.clear();
  files.path = prefix + shard_suffix(0, count);
  for (int64_t index = 0; index < count; ++index) {
    const fs::path shard_path = prefix + shard_suffix(index, count);
    require_shard(shard_path);
    Gguf shard = map_and_parse(files, shard_path, parse_gguf);
    if (shard.metadata.integer("split.no", -1) != index) {
      fail("{} is not shard {} of this model", shard_path.string(), index + 1);
    }
    if (index == 0) files.metadata = std::move(shard.metadata);
    add_tensors(files, std::move(shard.tensors), shard_path);
  }
  const int64_t expected = files.metadata.integer("split.tensors.count");
  if (static_cast<int64_t>(files.tensors.size()) != expected) {
    fail("the shards of {} hold {} tensors, not {}", path.string(), files.tensors.size(), expected);
  }
  return files;
}

std::set<fs::path> safetensors_paths(const fs::path& folder) {
  const fs::path single = folder / "model.safetensors";
  const fs::path index_path = folder / "model.safetensors.index.json";
  if (fs::exists(single)) return {single};
  if (!fs::exists(index_path)) return {};

  const Json index = read_json_file(index_path);
  if (!index.contains("weight_map")) fail("{} has no weight_map", index_path.string());
  std::set<fs::path> paths;
  for (const Json& name : index["weight_map"]) {
    if (!name.is_string()) fail("the weight_map of {} must hold file names", index_path.string());
    paths.insert(folder / fs::path(name.get<std::string>()).filename());
  }
  return paths;
}

ModelFiles open_checkpoint(const fs::path& folder) {
  ModelFiles files;
  files.path = folder;
  files.is_checkpoint = true;
  for (const fs::path& path : safetensors_paths(folder)) {
    require_shard(path);
    add_tensors(files, map_and_parse(files, path, parse_safetensors), path);
  }
  return files;
}

}  // namespace

ModelFiles open_model(const fs::path& path) {
  std::error_code unreadable;
  if (fs::is_directory(path, unreadable)) return open_checkpoint(path);
  if (path.extension() == ".safetensors") return open_checkpoint(fs::absolute(path).parent_path());
  return open_gguf(path);
}

}  // namespace hearth
