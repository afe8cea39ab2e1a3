#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace hearth {

// The JSON types that a tool's schema allows for each argument, for formats that write values without quotes.
class ArgumentTypes {
 public:
  // An empty or unreadable schema allows everything.
  explicit ArgumentTypes(std::string_view schema = {});

  bool is_always_string(const std::string& name) const;
  // The JSON for a value that was written as `text`: a string, unless it reads as another type that is
  // allowed.
  std::string to_json(const std::string& name, std::string_view text) const;

 private:
  uint8_t allowed(const std::string& name) const;

  std::map<std::string, uint8_t> types_;  // a bit for each type
};

}  // namespace hearth
