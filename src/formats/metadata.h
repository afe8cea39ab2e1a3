#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace hearth {

// Values are the ids that GGUF files store.
enum class ValueType : uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };

// Bytes of one fixed-size value; 0 for strings and arrays.
size_t value_bytes(ValueType type);

// A GGUF file's keys. Values stay encoded in the mapped file until they are asked for.
// Each getter fails, naming the key, if it has another type, or if it is missing and there is no fallback.
class Metadata {
 public:
  struct Value {
    ValueType type = ValueType::U8;  // of the items, for an array
    bool is_array = false;
    size_t count = 1;
    std::string_view bytes;  // the items; each string follows its 64-bit length
  };

  // Returns false if the key is already there.
  bool add(std::string_view key, const Value& value) { return values_.emplace(key, value).second; }

  bool has(std::string_view key) const { return values_.contains(key); }
  bool is_array(std::string_view key) const { return has(key) && values_.at(key).is_array; }
  const std::map<std::string_view, Value>& values() const { return values_; }

  int64_t integer(std::string_view key) const;
  double real(std::string_view key) const;
  std::string_view text(std::string_view key) const;

  int64_t integer(std::string_view key, int64_t fallback) const { return has(key) ? integer(key) : fallback; }
  double real(std::string_view key, double fallback) const { return has(key) ? real(key) : fallback; }
  bool flag(std::string_view key, bool fallback) const { return integer(key, fallback ? 1 : 0) != 0; }
  std::string_view text(std::string_view key, std::string_view fallback) const {
    return has(key) ? text(key) : fallback;
  }

  std::vector<int64_t> integers(std::string_view key) const;  // booleans too
  std::vector<float> reals(std::string_view key) const;
  std::vector<std::string_view> texts(std::string_view key) const;
  std::string_view bytes(std::string_view key) const;  // an array of 8-bit integers

 private:
  enum class Kind { Integer, Real, Text };
  const Value& find(std::string_view key, Kind kind, bool array) const;

  std::map<std::string_view, Value> values_;
};

}  // namespace hearth
