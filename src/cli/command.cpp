#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

namespace hearth {
namespace {

// llama.cpp's short flags have several letters ("-sys"), which CLI11 would read as a bundle of three.
// They are registered with two dashes, and the arguments are respelled to match.
std::string registered_name(const std::string& name) {
  return name.size() > 2 && name[0] == '-' && name[1] != '-' ? "-" + name : name;
}

struct Spelling {
  std::string registered;
  bool takes_value;
};
using Spellings = std::map<std::string, Spelling>;

void add_flag(CLI::App& app, const Command::Flag& flag, Spellings& spellings) {
  const bool takes_value = !std::holds_alternative<bool*>(flag.target);
  std::string names;
  for (const std::string& name : CLI::detail::split(flag.names, ',')) {
    names += (names.empty() ? "" : ",") + registered_name(name);
    if (name[0] == '-')
      spellings[name] = spellings[registered_name(name)] = {registered_name(name), takes_value};
  }
  CLI::Option* option = std::visit(
      [&]<class T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          return app.add_flag(names, *target, flag.help);
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          return app.add_option(names, *target, flag.help)->allow_extra_args(names[0] != '-');
        } else {
          return app.add_option(names, *target, flag.help)->take_last();
        }
      },
      flag.target);
  option->required(flag.required);
  if (flag.help.empty()) option->group("");
}

void add_command(CLI::App& parent, const Command& command, Spellings& spellings) {
  CLI::App& app = *parent.add_subcommand(command.name, command.summary);
  for (const Command::Flag& flag : command.flags) add_flag(app, flag, spellings);
  for (const Command& subcommand : command.subcommands) add_command(app, subcommand, spellings);
  if (!command.subcommands.empty()) app.require_subcommand(1);
  if (command.run) app.callback(command.run);
}

// Also reads "_" as "-" in flags. Values are left alone.
void respell(std::vector<std::string>& arguments, const Spellings& spellings) {
  for (size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    const size_t name_end = std::min(arguments[i].find('='), arguments[i].size());
    std::string name = arguments[i].substr(0, name_end);
    std::ranges::replace(name, '_', '-');
    const auto found = spellings.find(name);
    if (found == spellings.end()) continue;
    const bool value_follows = found->second.takes_value && name_end == arguments[i].size();
    arguments[i].replace(0, name_end, found->second.registered);
    if (value_follows) ++i;
  }
}

}  // namespace

int dispatch(const std::vector<Command>& commands, std::vector<std::string> arguments) {
  CLI::App app("Runs language models on your own machine.", "hearth");
  app.set_version_flag("--version", "hearth " HEARTH_VERSION);
  app.require_subcommand(1);
  Spellings spellings;
  for (const Command& command : commands) add_command(app, command, spellings);

  respell(arguments, spellings);
  std::ranges::reverse(arguments);  // CLI11 takes them from the back
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return 0;
}

}  // namespace hearth
