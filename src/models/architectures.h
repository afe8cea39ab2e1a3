#pragma once

#include "models/builder.h"

// Each is defined in the file of its family, and listed in model.cpp.
namespace hearth {

void build_llama(Builder& model);
void build_qwen2(Builder& model);
void build_qwen3(Builder& model);

}  // namespace hearth
