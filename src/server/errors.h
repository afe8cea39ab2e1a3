#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"

namespace hearth::server {

// An Error is a 400. This one has another status.
class StatusError : public Error {
 public:
  StatusError(int code, const std::string& message) : Error(message), status(code) {}
  int status;
};

template <class... Args>
[[noreturn]] void refuse(int status, fmt::format_string<Args...> format, Args&&... args) {
  throw StatusError(status, fmt::format(format, std::forward<Args>(args)...));
}

// What went wrong, before an API gives it a shape.
struct Problem {
  struct Overflow {
    size_t prompt_tokens;
    size_t context;
  };

  int status = 500;
  std::string message = {};
  std::optional<Overflow> overflow = {};
};

// The one place where exceptions become statuses. Call it while handling one.
Problem current_problem();

// The APIs differ in how they report errors.
enum class Dialect : uint8_t { OpenAi, Responses, Anthropic };

}  // namespace hearth::server
