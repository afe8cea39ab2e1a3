#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace hearth {

// The one error type for bad input. Its message names the field or file, the cause and the remedy.
// Our own bugs are assertions instead.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(format, fmt::make_format_args(args...));
}

}  // namespace hearth
