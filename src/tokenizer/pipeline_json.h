#pragma once

#include "base/json.h"
#include "tokenizer/definition.h"

namespace hearth::tokenizer {

// The member `name` of an object, or null.
const Json& member(const Json& object, const char* name);

// The stages of a normalizer, pre-tokenizer or post-processor, with sequences flattened.
std::vector<const Json*> stages(const Json& stage);

// Reads the normalizer and the pre-tokenizer of a tokenizer.json, which also tell how tokens are spelled.
void read_pipeline(const Json& file, Definition& definition);

}  // namespace hearth::tokenizer
