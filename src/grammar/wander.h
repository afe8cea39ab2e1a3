#pragma once

#include <cstdlib>

#include "grammar/matcher.h"

namespace hearth::grammar {

// For the fuzz targets: takes the allowed bytes that `choices` pick, and aborts at a dead end or where the
// mask and accept() disagree. Returns the longest complete text on the way, if there is one.
inline std::optional<std::string> wander(const Grammar& grammar, std::string_view choices) {
  static const TokenTrie kBytes([] {
    std::vector<std::string> pieces(256);
    for (size_t byte = 0; byte < pieces.size(); ++byte) pieces[byte] = static_cast<char>(byte);
    return pieces;
  }());
  Matcher matcher(grammar, kBytes);
  std::string text;
  std::optional<std::string> complete;
  for (const char choice : choices.substr(0, 48)) {
    if (matcher.is_complete()) complete = text;
    const TokenMask mask = matcher.mask();
    Token token = static_cast<uint8_t>(choice);
    if (!is_allowed(mask, token) && matcher.accept(token)) std::abort();
    for (int tried = 0; tried < 256 && !is_allowed(mask, token); ++tried) token = (token + 1) % 256;
    if (!is_allowed(mask, token) && matcher.is_complete()) break;
    if (!matcher.accept(token)) std::abort();
    text += static_cast<char>(token);
  }
  return complete;
}

}  // namespace hearth::grammar
