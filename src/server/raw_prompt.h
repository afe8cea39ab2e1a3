#pragma once

#include <string>
#include <vector>

#include "server/field.h"
#include "service/service.h"

// Prompts that no template renders.
namespace hearth::server {

// One prompt, or the several of a list that has no token ids of its own.
std::vector<Field> split_prompts(const Field& prompt, size_t most);

// Text, token ids, or a list that mixes them. Special tokens such as BOS go only with a text that comes
// first.
std::vector<Token> read_tokens(const Field& prompt, const Tokenizer& tokenizer, const EncodeOptions& options);

// A gap in a file, for a model trained to fill one.
struct Gap {
  Field prefix;
  Field suffix;
  Field start = {};        // of what fills it
  Field other_files = {};  // a list of {filename, text}
};

std::vector<Token> infill_prompt(const Gap& gap, const Service& service);

}  // namespace hearth::server
