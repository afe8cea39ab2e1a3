// The input is a GGUF vocabulary. The texts are its own tokens in a jumble, and the last bytes of the input.

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "formats/gguf.h"
#include "formats/model_files.h"
#include "tokenizer/detokenizer.h"
#include "tokenizer/unicode.h"

namespace hearth {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void exercise(const Tokenizer& tokenizer, std::string_view text) {
  const std::vector<Token> tokens = tokenizer.encode(text);
  require(std::ranges::all_of(tokens, [&](size_t token) { return token < tokenizer.size(); }));
  require(tokenizer.encode(text) == tokens);  // though the tables have now learned from the text
  const std::vector<Token> start = tokenizer.encode(text, {.most_tokens = 5});
  require(start == tokens || start.size() > 5);
  tokenizer.decode(tokens);
  tokenizer.encode_pair(text.substr(0, 20), text.substr(text.size() / 2));
  tokenizer.find(text.substr(0, 3));

  Detokenizer detokenizer(tokenizer);
  std::string reply;
  for (const Token token : tokens) reply += detokenizer.push(token);
  require(tokenizer::valid_prefix(reply) == reply.size());

  // The unknown token is the one control token that request text may give.
  std::vector<Token> controls =
      tokenizer.encode({std::string(text), {{0, text.size()}}}, {}, {.add_special = false});
  std::erase_if(controls, [&](Token token) { return !tokenizer.is_control(token); });
  for (const Token token : controls) require(token == controls[0] && !tokenizer.is_end_of_generation(token));
}

}  // namespace
}  // namespace hearth

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hearth;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    ModelFiles files;
    files.metadata = parse_gguf(bytes).metadata;
    const Tokenizer tokenizer(files);
    std::string pieces;
    for (size_t i = 0; i < std::min<size_t>(size, 200); ++i) {
      pieces += tokenizer.piece(static_cast<Token>((data[size - 1 - i] * 31U + i * i) % tokenizer.size()));
    }
    exercise(tokenizer, pieces + "the end");
    exercise(tokenizer, bytes.substr(size - std::min<size_t>(size, 400)));
  } catch (const Error&) {
    return 0;  // the one right way to fail
  }
  return 0;
}
