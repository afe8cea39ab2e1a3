#pragma once

#include "cli/command.h"

// Each command is defined in the file of its name.
namespace hearth {

Command run_command();
Command serve_command();
Command embed_command();
Command info_command();
Command bench_command();
Command tokenize_command();
Command detokenize_command();
Command template_command();
Command grammar_command();

}  // namespace hearth
