#include "formats/tensor_type.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <string>

#include "base/error.h"

namespace hearth {
namespace {

std::string supported_names() {
  std::string names;
  for (const TypeInfo& info : kTensorTypes)
    names += fmt::format("{}{}", names.empty() ? "" : ", ", info.name);
  return names;
}

std::string unsupported_name(uint32_t id) {
  static const std::map<uint32_t, std::string_view> names = {
      {9, "Q8_1"}, {15, "Q8_K"}, {24, "I8"},    {25, "I16"},   {26, "I32"},
      {27, "I64"}, {28, "F64"},  {34, "TQ1_0"}, {35, "TQ2_0"}, {40, "NVFP4"}};
  const auto found = names.find(id);
  return found == names.end() ? std::to_string(id) : std::string(found->second);
}

}  // namespace

const TypeInfo& type_info(TensorType type) { return *std::ranges::find(kTensorTypes, type, &TypeInfo::type); }

TensorType type_from_id(uint32_t id, std::string_view tensor_name) {
  const auto type = static_cast<TensorType>(id);
  if (std::ranges::find(kTensorTypes, type, &TypeInfo::type) != std::end(kTensorTypes)) return type;
  fail("tensor {} has the unsupported type {}; supported types are {}", tensor_name, unsupported_name(id),
       supported_names());
}

TensorType type_from_name(std::string_view name) {
  const auto upper = [](unsigned char letter) { return std::toupper(letter); };
  for (const TypeInfo& info : kTensorTypes) {
    if (std::ranges::equal(name, info.name, {}, upper)) return info.type;
  }
  fail("unknown type '{}'; supported types are {}", name, supported_names());
}

}  // namespace hearth
