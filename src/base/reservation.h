#pragma once

#include <cstddef>

namespace hearth {

// A range of addresses, backed by zeroed huge pages as far as it has been committed.
class Reservation {
 public:
  explicit Reservation(size_t bytes);
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  char* data() const { return data_; }

  // Makes the first `bytes` usable. They take memory only once they are touched.
  void commit(size_t bytes);

  // Gives the memory of a committed part back to the system. It stays usable, but its bytes are lost.
  static void release(char* part, size_t bytes);

 private:
  size_t mapped_bytes_;
  void* mapping_;
  char* data_;
  size_t committed_ = 0;
};

}  // namespace hearth
