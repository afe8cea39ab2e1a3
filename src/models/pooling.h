#pragma once

#include <cstdint>

namespace hearth {

// How one result is made of a whole input. Values are the ids that GGUF files store.
enum class Pooling : uint8_t {
  None,  // the model generates text
  Mean,  // of the tokens' hidden states
  First,
  Last,
  Rank,  // a score of how well a document answers a query
};

struct ModelFiles;
class Settings;

// The `requested` pooling, or else the one in a GGUF's key or in the files of sentence-transformers.
Pooling read_pooling(const ModelFiles& files, const Settings& settings, Pooling requested);

}  // namespace hearth
