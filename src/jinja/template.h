#pragma once

#include <memory>
#include <string_view>

#include "base/error.h"
#include "base/marked_text.h"
#include "jinja/heap.h"

namespace hearth::jinja {

struct Program;

// The template called raise_exception.
class Refusal : public Error {
 public:
  using Error::Error;
};

// A compiled Jinja template, with the settings of Hugging Face transformers. Threads may share one.
// Errors give the line and column.
class Template {
 public:
  explicit Template(std::string_view source);

  // `variables` is a dict in `heap`, whose options rule the render.
  MarkedText render(Heap& heap, const Value& variables) const;

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace hearth::jinja
