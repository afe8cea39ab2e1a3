#include <cstdio>
#include <exception>
#include <new>

#include "base/terminal.h"
#include "cli/commands.h"

int main(int argc, char** argv) {
  try {
    const std::vector<hearth::Command> commands = {
        hearth::run_command(),        hearth::serve_command(),    hearth::embed_command(),
        hearth::info_command(),       hearth::bench_command(),    hearth::tokenize_command(),
        hearth::detokenize_command(), hearth::template_command(), hearth::grammar_command()};
    return hearth::dispatch(commands, {argv + 1, argv + argc});
  } catch (const std::bad_alloc&) {
    std::fputs("hearth: error: out of memory; use a smaller model or context (-c)\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hearth: error: %s\n", hearth::printable(error.what()).c_str());
  }
  return 1;
}
