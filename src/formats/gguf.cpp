#include "formats/gguf.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/limits.h"
#include "formats/unaligned.h"

namespace hearth {
namespace {

void check_limit(uint64_t count, size_t limit, std::string_view what) {
  if (count > limit) fail("the {} is {}, over the limit of {}; the file is damaged", what, count, limit);
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  size_t position() const { return position_; }
  void enter(std::string_view section) { section_ = section; }

  std::string_view take(uint64_t size) {
    if (size > bytes_.size() - position_) {
      fail("the file is truncated: it ends in its {} after {} bytes; download it again", section_,
           bytes_.size());
    }
    position_ += size;
    check_limit(position_, limits::kGgufMetadata, "size of the metadata");
    return bytes_.substr(position_ - size, size);
  }

  template <class T>
  T number() {
    return load<T>(take(sizeof(T)).data());
  }

  std::string_view string() {
    const auto length = number<uint64_t>();
    check_limit(length, limits::kGgufString, "length of a string");
    return take(length);
  }

  Metadata::Value value(std::string_view key) {
    Metadata::Value value;
    value.type = number<ValueType>();
    if (value.type == ValueType::Array) {
      value.is_array = true;
      value.type = number<ValueType>();
      value.count = number<uint64_t>();
      check_limit(value.count, limits::kGgufArray, fmt::format("length of the array {:.100}", key));
    }
    if (value.type > ValueType::F64 || value.type == ValueType::Array) {
      fail("the key {:.100} has the unsupported value type {}", key, static_cast<uint32_t>(value.type));
    }
    const size_t start = position_;
    if (value.type == ValueType::String) {
      for (size_t i = 0; i < value.count; ++i) string();
    } else {
      take(value.count * value_bytes(value.type));
    }
    value.bytes = bytes_.substr(start, position_ - start);
    return value;
  }

 private:
  std::string_view bytes_;
  std::string_view section_ = "header";
  size_t position_ = 0;
};

void read_signature(Reader& reader) {
  if (reader.take(4) != "GGUF") fail("this is not a GGUF file: it does not start with 'GGUF'");
  const auto version = reader.number<uint32_t>();
  if (version != 0 && version % 0x1000000 == 0) fail("the file is big-endian; use a little-endian GGUF");
  if (version != 2 && version != 3) fail("GGUF version {} is not supported; versions 2 and 3 are", version);
}

struct TableEntry {
  std::string_view name;
  Tensor tensor;
  uint64_t offset = 0;
  size_t size = 0;
};

TableEntry read_table_entry(Reader& reader) {
  TableEntry entry;
  entry.name = reader.string();
  const auto dimensions = reader.number<uint32_t>();
  if (dimensions == 0 || dimensions > limits::kTensorDimensions) {
    fail("tensor {:.100} has {} dimensions; it must have 1 to {}", entry.name, dimensions,
         limits::kTensorDimensions);
  }
  for (size_t i = 0; i < dimensions; ++i) entry.tensor.shape.push_back(reader.number<uint64_t>());
  entry.tensor.type = type_from_id(reader.number<uint32_t>(), entry.name);
  entry.offset = reader.number<uint64_t>();
  entry.size = checked_tensor_bytes(entry.name, entry.tensor.type, entry.tensor.shape);
  return entry;
}

}  // namespace

void reject_failed_download(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty; download it again");
  if (bytes.starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the model; run 'git lfs pull' to get the real file");
  }
  const std::string_view start = bytes.substr(0, 64);
  for (const std::string_view tag : {"<!DOCTYPE", "<!doctype", "<html", "<HTML"}) {
    if (!bytes.starts_with("GGUF") && start.find(tag) != std::string_view::npos) {
      fail("this is a web page (HTML), not a model; check the download address and your access to it");
    }
  }
}

Gguf parse_gguf(std::string_view bytes) {
  reject_failed_download(bytes);
  Reader reader(bytes);
  read_signature(reader);
  const auto tensor_count = reader.number<uint64_t>();
  const auto key_count = reader.number<uint64_t>();
  check_limit(tensor_count, limits::kTensors, "tensor count");
  check_limit(key_count, limits::kGgufKeys, "metadata key count");

  Gguf file;
  reader.enter("metadata");
  for (size_t i = 0; i < key_count; ++i) {
    const std::string_view key = reader.string();
    if (!file.metadata.add(key, reader.value(key))) fail("the metadata key '{:.100}' appears twice", key);
  }
  const auto alignment = static_cast<uint64_t>(file.metadata.integer("general.alignment", 32));
  if (!std::has_single_bit(alignment)) fail("general.alignment is {}, not a power of two", alignment);

  reader.enter("tensor table");
  std::vector<TableEntry> table;
  while (table.size() < tensor_count) table.push_back(read_table_entry(reader));

  const size_t data_start = (reader.position() + alignment - 1) / alignment * alignment;
  const std::string_view data = bytes.substr(std::min(data_start, bytes.size()));
  for (TableEntry& entry : table) {
    if (entry.offset > data.size() || entry.size > data.size() - entry.offset) {
      fail("the file is truncated or damaged: tensor {:.100} reaches past its {} bytes; download it again",
           entry.name, bytes.size());
    }
    entry.tensor.bytes = data.substr(entry.offset, entry.size);
    if (!file.tensors.emplace(entry.name, std::move(entry.tensor)).second) {
      fail("tensor {:.100} appears twice", entry.name);
    }
  }
  return file;
}

}  // namespace hearth
