#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace hearth::tokenizer {

// A regular expression as tokenizer.json writes them (Oniguruma's syntax), compiled to machine code.
class Pattern {
 public:
  struct Match {
    size_t begin = 0;
    size_t end = 0;
  };

  explicit Pattern(std::string_view expression);

  // The expression that matches exactly `text`.
  static std::string quote(std::string_view text);

  // The first match from `at` on, other than an empty one at `at`. Without one, both ends are the text's
  // size. `text` must be valid UTF-8.
  Match find(std::string_view text, size_t at) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace hearth::tokenizer
