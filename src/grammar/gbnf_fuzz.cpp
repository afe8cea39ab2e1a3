#include "grammar/compile.h"
#include "grammar/wander.h"

// The input is a grammar, and its last bytes also steer a walk through it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hearth::grammar;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    const Grammar grammar = compile_gbnf(input);
    const std::optional<std::string> text = wander(grammar, std::string(input.rbegin(), input.rend()));
    if (text && find_mismatch(grammar, *text)) std::abort();
  } catch (const hearth::Error&) {
    return 0;
  }
  return 0;
}
