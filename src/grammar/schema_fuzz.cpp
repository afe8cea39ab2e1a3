#include "base/json.h"
#include "grammar/compile.h"
#include "grammar/wander.h"

// The input is a JSON Schema, and its last bytes also steer a walk through it, which must give JSON.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hearth::grammar;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    Grammar tool;
    const std::string choices(input.rbegin(), input.rend());
    if (tool.finish(add_arguments(tool, input).object)) wander(tool, choices);
    const std::optional<std::string> text = wander(compile_json_schema(input), choices);
    if (text && !hearth::Json::accept(*text)) std::abort();
  } catch (const hearth::Error&) {
    return 0;
  }
  return 0;
}
