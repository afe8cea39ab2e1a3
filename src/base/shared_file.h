#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

// Writing files that other processes read and write too.
namespace hearth {

// An exclusive lock among processes, held until the object or the process ends.
class FileLock {
 public:
  // Creates the file and its folder. Calls `on_wait` first if another process has the lock.
  FileLock(const std::filesystem::path& path, const std::function<void()>& on_wait);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  int descriptor_;
};

// Creates the folder that is to hold `file`.
void create_folder_of(const std::filesystem::path& file);

// Renames a finished file once its bytes are on the disk.
void publish_file(const std::filesystem::path& finished, const std::filesystem::path& path);

// Readers see the old file or the whole new one.
void replace_file(const std::filesystem::path& path, std::string_view bytes);

// The same for a file too large for memory, which only its owner may read: `fill` writes into its `bytes`
// zeros. The caller holds a lock for it.
void create_file_in_place(const std::filesystem::path& path, size_t bytes,
                          const std::function<void(char*)>& fill);

[[noreturn]] void fail_to_write(const std::filesystem::path& path, int error_number);

}  // namespace hearth
