#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hearth::hub {

struct Wanted {
  std::string tag = {};   // the quant of owner/repo:quant
  std::string file = {};  // an exact path, which wins
  bool weights = true;
};

struct Selection {
  std::vector<std::string> files;  // in the order to fetch them; empty if nothing matches
  bool is_checkpoint = false;      // if not, the first file is the one to open
  bool is_first_choice = false;    // seeing more of the repository would not give a better one
};

// The files of one model among a repository's `paths`: a GGUF with its shards, or else a checkpoint.
Selection select_files(std::vector<std::string> paths, const Wanted& wanted);

// The GGUF models among `paths`, each by its first shard.
std::vector<std::string> gguf_models(std::vector<std::string> paths);

// Whether a path from the server stays inside the folder that it is joined to.
bool is_safe_path(std::string_view path);

}  // namespace hearth::hub
