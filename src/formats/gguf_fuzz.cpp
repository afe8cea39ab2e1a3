#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "formats/gguf.h"
#include "formats/safetensors.h"

namespace hearth {
namespace {

void unless_refused(const auto& attempt) {
  try {
    attempt();
  } catch (const Error&) {
    return;  // the one right way to fail
  }
}

void require_inside(std::string_view part, std::string_view file) {
  if (part.begin() < file.begin() || part.end() > file.end() || part.size() > file.size()) std::abort();
}

void check_tensors(const TensorTable& tensors, std::string_view file) {
  for (const auto& [name, tensor] : tensors) {
    require_inside(tensor.bytes, file);
    size_t values = 1;
    for (const size_t length : tensor.shape) values *= length;
    if (tensor.values() != values) std::abort();
  }
}

void read_every_way(const Metadata& metadata, std::string_view key, std::string_view file) {
  unless_refused([&] { metadata.integer(key); });
  unless_refused([&] { metadata.real(key); });
  unless_refused([&] { metadata.flag(key, false); });
  unless_refused([&] { metadata.integers(key); });
  unless_refused([&] { metadata.reals(key); });
  unless_refused([&] { require_inside(metadata.text(key), file); });
  unless_refused([&] { require_inside(metadata.bytes(key), file); });
  unless_refused([&] {
    for (const std::string_view text : metadata.texts(key)) require_inside(text, file);
  });
}

}  // namespace
}  // namespace hearth

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hearth;
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  unless_refused([&] {
    const Gguf gguf = parse_gguf(file);
    check_tensors(gguf.tensors, file);
    for (const auto& [key, value] : gguf.metadata.values()) read_every_way(gguf.metadata, key, file);
  });
  unless_refused([&] { check_tensors(parse_safetensors(file), file); });
  return 0;
}
