#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace hearth {

// A command as plain data, so that only the parser includes CLI11.
struct Command {
  // An optional target stays empty unless the flag is given. A list takes one value each time it is given.
  using Target = std::variant<bool*, int64_t*, std::string*, std::optional<int64_t>*, std::optional<double>*,
                              std::optional<std::string>*, std::vector<std::string>*>;

  struct Flag {
    std::string names;  // "-sys,--system-prompt"; a name without dashes is a positional argument
    Target target;
    std::string help;  // empty hides the flag from --help
    bool required = false;
  };

  std::string name;
  std::string summary;
  std::vector<Flag> flags;
  std::function<void()> run;  // owns what the targets point to
  std::vector<Command> subcommands = {};
};

// Parses the arguments and runs the chosen command. Returns the exit status; errors from `run` propagate.
int dispatch(const std::vector<Command>& commands, std::vector<std::string> arguments);

}  // namespace hearth
