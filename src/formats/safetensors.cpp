#include "formats/safetensors.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/limits.h"
#include "formats/gguf.h"
#include "formats/unaligned.h"

namespace hearth {
namespace {

// A negative or fractional number would otherwise be converted without a word.
size_t whole_number(const Json& value) { return value.get_ref<const Json::number_unsigned_t&>(); }

void add_tensor(TensorTable& tensors, const std::string& name, const Json& entry, std::string_view data) {
  const auto dtype = entry.at("dtype").get<std::string>();
  const bool is_mxfp4_part = dtype == "U8" && (name.ends_with("_blocks") || name.ends_with("_scales"));
  if (!is_mxfp4_part && (dtype == "BOOL" || dtype.starts_with('I') || dtype.starts_with('U'))) return;
  if (!is_mxfp4_part && dtype != "F32" && dtype != "F16" && dtype != "BF16") {
    fail("tensor {} has the unsupported type {}; use a checkpoint in F32, F16 or BF16, or a GGUF", name,
         dtype);
  }
  Tensor tensor{is_mxfp4_part ? TensorType::Bytes : type_from_name(dtype), {}, {}};
  for (const Json& length : entry.at("shape").get_ref<const Json::array_t&>()) {
    tensor.shape.push_back(whole_number(length));
  }
  if (tensor.shape.empty()) tensor.shape = {1};
  std::ranges::reverse(tensor.shape);

  const auto begin = whole_number(entry.at("data_offsets").at(0));
  const auto end = whole_number(entry.at("data_offsets").at(1));
  if (end > data.size())
    fail("the file is truncated: tensor {} reaches past its end; download it again", name);
  const size_t bytes = is_mxfp4_part
                           ? checked_tensor_bytes(name, TensorType::F32, tensor.shape) / sizeof(float)
                           : checked_tensor_bytes(name, tensor.type, tensor.shape);
  if (begin > end || end - begin != bytes) {
    fail("the offsets of tensor {} do not match its shape; the file is damaged", name);
  }
  tensor.bytes = data.substr(begin, end - begin);
  tensors.emplace(name, std::move(tensor));
}

}  // namespace

TensorTable parse_safetensors(std::string_view bytes) {
  reject_failed_download(bytes);
  constexpr size_t kPrefix = sizeof(uint64_t);
  if (bytes.size() < kPrefix || load<uint64_t>(bytes.data()) > bytes.size() - kPrefix) {
    fail("the file is truncated, or is not a safetensors file; download it again");
  }
  const auto header_size = load<uint64_t>(bytes.data());
  if (header_size > limits::kGgufString) {
    fail("the header has {} bytes, over the limit of {}", header_size, limits::kGgufString);
  }
  const Json header = parse_json(bytes.substr(kPrefix, header_size), "the header");
  if (!header.is_object()) fail("the header is not a JSON object");

  TensorTable tensors;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name == "__metadata__") continue;
    try {
      add_tensor(tensors, name, entry, bytes.substr(kPrefix + header_size));
    } catch (const Json::exception&) {
      fail("the header's entry for tensor {} is damaged", name);
    }
  }
  return tensors;
}

}  // namespace hearth
