#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace hearth::hub {

struct RemoteFile {
  uint64_t size = 0;
  std::string oid;  // the SHA-256 of a large file, git's SHA-1 of a small one; unchecked text from the server
};

// A repository at one commit.
struct Listing {
  std::string commit;
  std::map<std::string, RemoteFile> files;  // by path, each of them safe
};

inline bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;

}  // namespace hearth::hub
