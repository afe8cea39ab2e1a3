#pragma once

#include <cstring>

namespace hearth {

// File formats give no alignment, so values are copied in and out. All hosts are little-endian.
template <class T>
T load(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void store(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

}  // namespace hearth
