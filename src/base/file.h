#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace hearth {

// The bytes of a file or pipe, exactly. Both fail as soon as there are more than `most_bytes`.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX);
std::string read_standard_input(size_t most_bytes = SIZE_MAX);

// A file without a leading UTF-8 byte order mark, for files that people edit.
std::string read_text_file(const std::filesystem::path& path);

// A whole file, mapped read-only. Moving it keeps the bytes where they are.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

  // Differs once the file has been changed or replaced.
  const std::string& identity() const { return identity_; }

  // Takes `part` of any mapped file out of this process's resident memory. It stays readable.
  static void drop_pages(std::string_view part);

 private:
  std::string_view bytes_;
  std::string identity_;
};

}  // namespace hearth
