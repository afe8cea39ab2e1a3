#include "tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cctype>
#include <limits>

#include "base/error.h"

namespace hearth::tokenizer {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// PCRE2 counts U+180E as white space and has no classes inside classes.
std::string to_pcre2(std::string_view expression) {
  std::string result = "(*LF)";
  int depth = 0;
  for (size_t at = 0; at < expression.size(); ++at) {
    const std::string_view two = expression.substr(at, 2);
    if (depth > 0 && (two == "&&" || two == "[^" || two == "[:")) {
      fail("the tokenizer's pattern '{:.200}' has '{}' inside a class, which is not supported", expression,
           two);
    }
    if (two == R"(\s)" || two == R"(\S)") {
      result += two[1] == 's' ? R"(\p{White_Space})" : R"(\P{White_Space})";
      ++at;
    } else if (two[0] == '\\') {
      result += two;
      ++at;
    } else {
      const bool inner = (two[0] == '[' && ++depth > 1) || (two[0] == ']' && depth > 0 && --depth > 0);
      if (!inner) result += two[0];
    }
  }
  return result;
}

}  // namespace

struct Pattern::Compiled {
  Owned<pcre2_code> code{nullptr, pcre2_code_free};
  Owned<pcre2_match_context> limits{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

Pattern::Pattern(std::string_view expression) {
  auto compiled = std::make_shared<Compiled>();
  const std::string source = to_pcre2(expression);
  constexpr uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  size_t offset = 0;
  compiled->code.reset(pcre2_compile(units(source), source.size(), kOptions, &error, &offset, nullptr));
  if (compiled->code) error = pcre2_jit_compile(compiled->code.get(), PCRE2_JIT_COMPLETE);
  if (error != 0) fail("cannot compile the tokenizer's pattern '{:.200}': {}", expression, describe(error));
  // One long run of letters or spaces would use up the default.
  pcre2_set_match_limit(compiled->limits.get(), std::numeric_limits<int32_t>::max());
  compiled_ = std::move(compiled);
}

std::string Pattern::quote(std::string_view text) {
  std::string expression;
  for (const char byte : text) {
    if (std::ispunct(static_cast<unsigned char>(byte)) != 0) expression += '\\';
    expression += byte;
  }
  return expression;
}

Pattern::Match Pattern::find(std::string_view text, size_t at) const {
  thread_local const Owned<pcre2_match_data> data(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const int status = pcre2_jit_match(compiled_->code.get(), units(text), text.size(), at,
                                     PCRE2_NOTEMPTY_ATSTART, data.get(), compiled_->limits.get());
  if (status == PCRE2_ERROR_NOMATCH) return {text.size(), text.size()};
  if (status < 0) fail("the tokenizer's pattern cannot split this text: {}", describe(status));
  const size_t* ends = pcre2_get_ovector_pointer(data.get());
  return {ends[0], ends[1]};
}

}  // namespace hearth::tokenizer
