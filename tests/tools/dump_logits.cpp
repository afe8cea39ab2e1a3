// Writes a model's logits at every position, for comparisons with other engines.
//   dump_logits MODEL TOKENS OUTPUT [QUANT [CACHE_BITS]]
// TOKENS holds int32 ids, and OUTPUT gets [tokens][vocabulary] floats. A QUANT of "-" keeps the file's types.
#include <cstring>
#include <fstream>
#include <iostream>

#include "engine/engine.h"

namespace hearth {
namespace {

void dump(const std::vector<std::string>& arguments) {
  const std::string bytes = read_file(arguments.at(1));
  std::vector<Token> tokens(bytes.size() / sizeof(Token));
  std::memcpy(tokens.data(), bytes.data(), tokens.size() * sizeof(Token));

  EngineOptions options{.context = tokens.size(), .step_rows = 128, .step_outputs = 128};
  if (arguments.size() > 3 && arguments[3] != "-") options.quant = type_from_name(arguments[3]);
  if (arguments.size() > 4) options.key_bits = options.value_bits = std::stoul(arguments[4]);
  const ModelFiles files = open_model(arguments.at(0));
  Engine engine(files, options);
  Sequence sequence = engine.new_sequence();

  std::ofstream output(arguments.at(2), std::ios::binary);
  output.exceptions(std::ios::failbit | std::ios::badbit);
  for (size_t first = 0; first < tokens.size(); first += options.step_rows) {
    const size_t count = std::min(options.step_rows, tokens.size() - first);
    const Feed feed{&sequence, std::span(tokens).subspan(first, count), count};
    engine.step({&feed, 1});
    for (size_t row = 0; row < count; ++row) {
      output.write(reinterpret_cast<const char*>(engine.logits(row).data()), engine.logits(row).size_bytes());
    }
  }
}

}  // namespace
}  // namespace hearth

int main(int argc, char** argv) {
  try {
    hearth::dump({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "dump_logits: " << error.what() << '\n';
    return 1;
  }
}
