#include "formats/metadata.h"

#include "base/error.h"
#include "formats/unaligned.h"

namespace hearth {
namespace {

using enum ValueType;

int64_t integer_at(const Metadata::Value& value, size_t index) {
  const char* item = value.bytes.data() + index * value_bytes(value.type);
  switch (value.type) {
    case U8:
    case Bool:
      return load<uint8_t>(item);
    case I8:
      return load<int8_t>(item);
    case U16:
      return load<uint16_t>(item);
    case I16:
      return load<int16_t>(item);
    case U32:
      return load<uint32_t>(item);
    case I32:
      return load<int32_t>(item);
    default:
      return load<int64_t>(item);
  }
}

double real_at(const Metadata::Value& value, size_t index) {
  const char* item = value.bytes.data() + index * value_bytes(value.type);
  if (value.type == F32) return load<float>(item);
  if (value.type == F64) return load<double>(item);
  return static_cast<double>(integer_at(value, index));
}

}  // namespace

size_t value_bytes(ValueType type) {
  constexpr size_t kBytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  return kBytes[static_cast<size_t>(type)];
}

const Metadata::Value& Metadata::find(std::string_view key, Kind kind, bool array) const {
  const auto entry = values_.find(key);
  if (entry == values_.end()) fail("the model's metadata lacks the key {}", key);
  const Value& value = entry->second;
  const bool is_real = value.type == F32 || value.type == F64;
  const Kind actual = value.type == String ? Kind::Text : (is_real ? Kind::Real : Kind::Integer);
  const bool fits = actual == kind || (kind == Kind::Real && actual == Kind::Integer);
  if (fits && value.is_array == array) return value;

  const auto describe = [](Kind described, bool many) {
    constexpr std::string_view kNames[] = {"integer", "number", "string"};
    return fmt::format("{}{}", kNames[static_cast<int>(described)], many ? " array" : "");
  };
  fail("the model's key {} has type {}, but must have type {}", key, describe(actual, value.is_array),
       describe(kind, array));
}

int64_t Metadata::integer(std::string_view key) const {
  return integer_at(find(key, Kind::Integer, false), 0);
}

double Metadata::real(std::string_view key) const { return real_at(find(key, Kind::Real, false), 0); }

std::string_view Metadata::text(std::string_view key) const {
  return find(key, Kind::Text, false).bytes.substr(sizeof(uint64_t));
}

std::vector<int64_t> Metadata::integers(std::string_view key) const {
  const Value& value = find(key, Kind::Integer, true);
  std::vector<int64_t> items(value.count);
  for (size_t i = 0; i < items.size(); ++i) items[i] = integer_at(value, i);
  return items;
}

std::vector<float> Metadata::reals(std::string_view key) const {
  const Value& value = find(key, Kind::Real, true);
  std::vector<float> items(value.count);
  for (size_t i = 0; i < items.size(); ++i) items[i] = static_cast<float>(real_at(value, i));
  return items;
}

std::vector<std::string_view> Metadata::texts(std::string_view key) const {
  const Value& value = find(key, Kind::Text, true);
  std::vector<std::string_view> items(value.count);
  const char* at = value.bytes.data();
  for (std::string_view& item : items) {
    item = {at + sizeof(uint64_t), load<uint64_t>(at)};
    at = item.data() + item.size();
  }
  return items;
}

std::string_view Metadata::bytes(std::string_view key) const {
  const Value& value = find(key, Kind::Integer, true);
  if (value_bytes(value.type) != 1) fail("the model's key {} must be an array of bytes", key);
  return value.bytes;
}

}  // namespace hearth
