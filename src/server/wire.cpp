#include "server/wire.h"

#include <new>

#include "base/json.h"
#include "service/request.h"

namespace hearth::server {
namespace {

const char* error_type(int status, Dialect dialect) {
  const bool anthropic = dialect == Dialect::Anthropic;
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 404:
      return "not_found_error";
    case 413:
      return anthropic ? "request_too_large" : "invalid_request_error";
    case 429:
      return "rate_limit_error";
    case 500:
      return anthropic ? "api_error" : "server_error";
    case 503:
      return anthropic ? "overloaded_error" : "unavailable_error";
    default:
      return "invalid_request_error";
  }
}

// Codex tries again after any code but these two and a few about billing.
const char* responses_code(const Problem& problem) {
  if (problem.overflow) return "context_length_exceeded";
  return problem.status == 400 ? "invalid_prompt" : error_type(problem.status, Dialect::Responses);
}

}  // namespace

Problem current_problem() {
  try {
    throw;
  } catch (const StatusError& error) {
    return {error.status, error.what()};
  } catch (const PromptTooLong& error) {
    return {400, error.what(), Problem::Overflow{error.prompt_tokens, error.context}};
  } catch (const QueueFull& error) {
    return {429, error.what()};
  } catch (const Error& error) {
    return {400, error.what()};
  } catch (const std::bad_alloc&) {
    return {503, "the server is out of memory; try again later"};
  } catch (const std::exception& error) {
    return {500, error.what()};
  }
}

std::string to_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

HttpResponse json_response(const Json& body, int status) { return {status, kJsonType, to_text(body)}; }

Json error_json(const Problem& problem, Dialect dialect) {
  const std::optional<Problem::Overflow>& overflow = problem.overflow;
  Json error = {{"message", problem.message}, {"type", error_type(problem.status, dialect)}};
  if (dialect == Dialect::Anthropic) {
    if (overflow) {  // clients match these words
      error["message"] = fmt::format("prompt is too long: {} tokens > {} maximum", overflow->prompt_tokens,
                                     overflow->context - 1);
    }
    return {{"type", "error"}, {"error", error}};
  }
  error["code"] = dialect == Dialect::Responses ? Json(responses_code(problem)) : Json(problem.status);
  if (overflow) {
    error["type"] = "exceed_context_size_error";
    error["n_prompt_tokens"] = overflow->prompt_tokens;
    error["n_ctx"] = overflow->context;
  }
  return {{"error", error}};
}

HttpResponse error_response(const Problem& problem, Dialect dialect) {
  HttpResponse response = json_response(error_json(problem, dialect), problem.status);
  if (problem.status == 429 || problem.status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

int64_t unix_time() { return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()); }

}  // namespace hearth::server
