#include "cli/user_text.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/terminal.h"

namespace hearth {
namespace {

constexpr int kPatienceMilliseconds = 3000;

std::string cleaned(std::string_view bytes, const std::string& source) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  std::string text;
  while (!bytes.empty()) {
    utf8proc_int32_t letter = 0;
    const auto length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()), std::ssize(bytes), &letter);
    if (length < 0 || letter == 0) {
      fail("{} is not UTF-8 text: line {} has the byte 0x{:02X}; save it as UTF-8, or convert it with iconv",
           source, std::ranges::count(text, '\n') + 1, static_cast<unsigned char>(bytes[0]));
    }
    if (!bytes.starts_with("\r\n")) text += bytes.substr(0, length);
    bytes.remove_prefix(length);
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

std::string read_user_file(const std::filesystem::path& path) {
  std::string text = cleaned(read_file(path, limits::kPromptBytes), path.string());
  if (is_blank(text)) fail("{} is empty", path.string());
  return text;
}

std::string read_piped_input() {
  if (!has_input_within(stdin, kPatienceMilliseconds)) {
    log_info("waiting for standard input; if nothing is to come, run with </dev/null");
  }
  return cleaned(read_standard_input(limits::kPromptBytes), "standard input");
}

std::string join_paragraphs(const std::vector<std::string>& parts) {
  std::string joined;
  for (const std::string& part : parts) {
    if (!joined.empty() && !part.empty()) joined += "\n\n";
    joined += part;
  }
  return joined;
}

bool is_blank(const std::string& text) { return text.find_first_not_of(" \t\n") == std::string::npos; }

}  // namespace hearth
