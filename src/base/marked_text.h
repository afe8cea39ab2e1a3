#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace hearth {

// Text that remembers which of its bytes came from a request. Those bytes never become a control token.
struct MarkedText {
  struct Span {
    size_t begin = 0;
    size_t end = 0;
    bool operator==(const Span&) const = default;
  };

  std::string text;
  std::vector<Span> request;  // byte ranges: sorted, not empty, not overlapping
};

}  // namespace hearth
