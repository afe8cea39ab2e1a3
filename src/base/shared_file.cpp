#include "base/shared_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/error.h"

namespace hearth {

namespace fs = std::filesystem;

void fail_to_write(const fs::path& path, int error_number) {
  fail("cannot write {}: {}", path.string(), std::strerror(error_number));
}

void create_folder_of(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) fail_to_write(file.parent_path(), error.value());
}

FileLock::FileLock(const fs::path& path, const std::function<void()>& on_wait) {
  create_folder_of(path);
  descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664);
  if (descriptor_ < 0) fail_to_write(path, errno);
  // On a file system without locks the error is another one, and the work goes ahead.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  on_wait();
  while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

FileLock::~FileLock() { close(descriptor_); }

void publish_file(const fs::path& finished, const fs::path& path) {
  const int descriptor = open(finished.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to_write(finished, errno);
  const int error_number = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  if (error_number != 0) fail_to_write(finished, error_number);
  if (rename(finished.c_str(), path.c_str()) != 0) fail_to_write(path, errno);
}

void replace_file(const fs::path& path, std::string_view bytes) {
  create_folder_of(path);
  const fs::path draft = fmt::format("{}.{}.new", path.string(), getpid());
  std::ofstream out(draft, std::ios::binary);
  if (!(out << bytes).flush()) fail_to_write(path, errno);
  publish_file(draft, path);
}

}  // namespace hearth
