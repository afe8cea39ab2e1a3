#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "formats/metadata.h"
#include "formats/tensor_type.h"

namespace hearth::testing {

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Writes GGUF files, sound or damaged: it checks nothing.
class GgufBuilder {
 public:
  static std::string encode(std::string_view text) { return bytes_of<uint64_t>(text.size()).append(text); }

  // `value` starts with its type. A key that is set again is replaced.
  GgufBuilder& raw(const std::string& key, std::string value) {
    keys_[key] = std::move(value);
    return *this;
  }
  GgufBuilder& erase(const std::string& key) {
    keys_.erase(key);
    return *this;
  }
  GgufBuilder& text(const std::string& key, std::string_view value) {
    return raw(key, bytes_of(ValueType::String) + encode(value));
  }
  GgufBuilder& integer(const std::string& key, int64_t value) {
    return raw(key, bytes_of(ValueType::I64) + bytes_of(value));
  }
  GgufBuilder& array(const std::string& key, ValueType type, uint64_t count, std::string_view items) {
    return raw(key, (bytes_of(ValueType::Array) + bytes_of(type) + bytes_of(count)).append(items));
  }
  template <class T>
  GgufBuilder& array(const std::string& key, ValueType type, const std::vector<T>& values) {
    std::string items;
    for (const T& value : values) {
      if constexpr (std::is_same_v<T, std::string>) {
        items += encode(value);
      } else {
        items += bytes_of(value);
      }
    }
    return array(key, type, values.size(), items);
  }

  GgufBuilder& tensor(std::string_view name, const std::vector<uint64_t>& shape, std::string_view data,
                      TensorType type = TensorType::F32) {
    data_.resize(aligned(data_.size()));
    table_ += encode(name) + bytes_of<uint32_t>(shape.size());
    for (const uint64_t length : shape) table_ += bytes_of(length);
    table_ += bytes_of(type) + bytes_of<uint64_t>(data_.size());
    data_ += data;
    ++tensors_;
    return *this;
  }

  std::string build(uint32_t version = 3) const {
    std::string file = "GGUF" + bytes_of(version) + bytes_of(tensors_) + bytes_of<uint64_t>(keys_.size());
    for (const auto& [key, value] : keys_) file.append(encode(key)).append(value);
    file += table_;
    if (tensors_ > 0) file.resize(aligned(file.size()));
    return file.append(data_);
  }

  size_t alignment = 32;

 private:
  size_t aligned(size_t size) const { return (size + alignment - 1) / alignment * alignment; }

  std::map<std::string, std::string> keys_;
  std::string table_;
  std::string data_;
  uint64_t tensors_ = 0;
};

}  // namespace hearth::testing
