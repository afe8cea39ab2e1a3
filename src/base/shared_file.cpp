#include "base/shared_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>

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

void create_file_in_place(const fs::path& path, size_t bytes, const std::function<void(char*)>& fill) {
  const fs::path draft = path.string() + ".new";
  const int descriptor = open(draft.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (descriptor < 0) fail_to_write(draft, errno);
  // The space is taken first, because a full disk would otherwise be a crash in the middle of `fill`.
  int error_number = posix_fallocate(descriptor, 0, static_cast<off_t>(bytes));
  void* address = error_number == 0 ? mmap(nullptr, bytes, PROT_WRITE | PROT_READ, MAP_SHARED, descriptor, 0)
                                    : MAP_FAILED;
  if (error_number == 0 && address == MAP_FAILED) error_number = errno;
  close(descriptor);
  if (error_number != 0) {
    unlink(draft.c_str());
    fail_to_write(draft, error_number);
  }
  const std::shared_ptr<void> mapping(address, [bytes](void* start) { munmap(start, bytes); });
  fill(static_cast<char*>(address));
  publish_file(draft, path);
}

void replace_file(const fs::path& path, std::string_view bytes) {
  create_folder_of(path);
  const fs::path draft = fmt::format("{}.{}.new", path.string(), getpid());
  std::ofstream out(draft, std::ios::binary);
  if (!(out << bytes).flush()) fail_to_write(path, errno);
  publish_file(draft, path);
}

}  // namespace hearth
