#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string>

namespace hearth {

// The value of the first of these variables that is set and not empty, or "".
inline std::string environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

// The folder in an XDG variable, or else `in_home` below the user's home folder. "" if neither is known.
inline std::string user_folder(const char* variable, const char* in_home) {
  std::string folder = environment({variable});
  const std::string home = environment({"HOME"});
  return folder.empty() && !home.empty() ? home + "/" + in_home : folder;
}

// For a path that no shell has seen.
inline std::string expand_home(const std::string& path) {
  return path.starts_with("~/") ? environment({"HOME"}) + path.substr(1) : path;
}

}  // namespace hearth
