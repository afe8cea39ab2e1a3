#include <cstdint>
#include <cstdlib>

#include "jinja/json_values.h"
#include "jinja/template.h"

// Any template either renders or fails with an Error. The byte 0x01 is only in the request, so it must stay
// marked.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hearth;
  constexpr std::string_view kVariables =
      R"({"s": " Grüße,\u0001 <b> ", "words": ["pear", "\u0001", "fig"], "nothing": null,
    "d": {"b": 1, "a": [2.0, null, true]}, "people": [{"name": "Bo", "age": 40}], "add_generation_prompt": true,
    "messages": [{"role": "user", "content": "a\u0001"}, {"role": "assistant", "content": "",
                  "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": {"k": "\u0001"}}}]}]})";
  const std::string_view source(reinterpret_cast<const char*>(data), size);
  jinja::Usage usage;
  jinja::Heap heap({.usage = size % 2 == 0 ? &usage : nullptr,
                    .most_steps = 50'000,
                    .most_output = 1 << 16,
                    .most_memory = 1 << 21});
  MarkedText output;
  try {
    output = jinja::Template(source).render(heap, jinja::parse_value(heap, kVariables, "the variables"));
  } catch (const Error&) {
    return 0;
  }
  for (const auto [begin, end] : output.request) {
    if (begin >= end || end > output.text.size()) std::abort();
    output.text.replace(begin, end - begin, end - begin, ' ');
  }
  const bool can_write_it = source.find_first_of("\x01\\") != std::string_view::npos;
  if (!can_write_it && output.text.find('\x01') != std::string::npos) std::abort();
  return 0;
}
