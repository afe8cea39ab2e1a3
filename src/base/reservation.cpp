#include "base/reservation.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/machine.h"

namespace hearth {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

[[noreturn]] void fail_to_allocate(size_t bytes) {
  fail("not enough memory for {}; use a smaller model or context (-c)", format_bytes(bytes));
}

}  // namespace

Reservation::Reservation(size_t bytes)
    : mapped_bytes_(round_up(bytes, kHugePage) + kHugePage),
      mapping_(mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
  if (mapping_ == MAP_FAILED) fail_to_allocate(bytes);
  const auto address = reinterpret_cast<uintptr_t>(mapping_);
  data_ = static_cast<char*>(mapping_) + (round_up(address, kHugePage) - address);
  madvise(mapping_, mapped_bytes_, MADV_HUGEPAGE);
}

Reservation::~Reservation() { munmap(mapping_, mapped_bytes_); }

void Reservation::commit(size_t bytes) {
  if (bytes <= committed_) return;
  const size_t end = round_up(bytes, kHugePage);
  if (mprotect(data_ + committed_, end - committed_, PROT_READ | PROT_WRITE) != 0) fail_to_allocate(bytes);
  committed_ = end;
}

void Reservation::release(char* part, size_t bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t skipped =
      round_up(reinterpret_cast<uintptr_t>(part), page) - reinterpret_cast<uintptr_t>(part);
  if (bytes >= skipped + page) madvise(part + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}

}  // namespace hearth
