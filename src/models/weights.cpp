#include "models/weights.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/convert.h"
#include "formats/family.h"

namespace hearth {
namespace {

std::string describe(const std::vector<size_t>& shape) {
  std::string text;
  for (const size_t length : shape) text += fmt::format("{}{}", text.empty() ? "" : " x ", length);
  return text;
}

// A downloader that reserves the whole file first leaves zeros where it stopped. Only the matrices that write
// to the residual stream are ever zero on purpose, in layers that were inserted to be trained later.
void reject_unfilled(std::string_view name, const TensorTable::value_type& entry) {
  const bool may_be_zero = name.find("attn_output") != name.npos || name.find("ffn_down") != name.npos;
  if (!may_be_zero && entry.second.bytes.find_first_not_of('\0') == std::string_view::npos) {
    fail("tensor {} is all zeros: the download is probably incomplete; download the model again",
         entry.first);
  }
}

}  // namespace

Weights::Weights(const ModelFiles& files, TensorNames checkpoint_names, std::optional<TensorType> quant)
    : files_(files), checkpoint_names_(std::move(checkpoint_names)), quant_(quant) {
  if (files.tensors.empty()) {
    fail("{} holds no weights{}", files.path.string(),
         files.is_checkpoint ? ": it needs model.safetensors" : "");
  }
  if (quant) require_quantizable(*quant);
}

std::string Weights::stored_name(std::string_view name) const {
  if (!files_.is_checkpoint) return std::string(name);
  const size_t suffix_at =
      name.ends_with(".weight") || name.ends_with(".bias") ? name.rfind('.') : name.size();
  std::string stem(name.substr(0, suffix_at));
  std::string layer;
  if (stem.starts_with("blk.")) {
    layer = stem.substr(4, stem.find('.', 4) - 4);
    stem = "blk.#" + stem.substr(4 + layer.size());
  }
  const auto found = checkpoint_names_.find(stem);
  if (found == checkpoint_names_.end()) return std::string(name);
  std::string stored = found->second;
  if (const size_t mark = stored.find('#'); mark != stored.npos) stored.replace(mark, 1, layer);
  return stored.append(name.substr(suffix_at));
}

bool Weights::has(std::string_view name) const { return files_.tensors.contains(stored_name(name)); }

const TensorTable::value_type& Weights::find(std::string_view name) const {
  const auto found = files_.tensors.find(stored_name(name));
  if (found == files_.tensors.end()) fail("the model lacks the tensor {}", stored_name(name));
  return *found;
}

size_t Weights::rows(std::string_view name) const { return find(name).second.shape.back(); }

const TensorTable::value_type& Weights::take(std::string_view name, const std::vector<size_t>& shape) {
  const auto without_ones = [](std::vector<size_t> lengths) {
    std::erase(lengths, 1);
    return lengths;
  };
  const auto& entry = find(name);
  if (without_ones(entry.second.shape) != without_ones(shape)) {
    fail("tensor {} has the shape {}, but the model's settings call for {}", entry.first,
         describe(entry.second.shape), describe(shape));
  }
  used_.insert(entry.first);
  return entry;
}

Matrix Weights::table(std::string_view name, size_t rows, size_t columns) {
  const auto& entry = take(name, {columns, rows});
  reject_unfilled(name, entry);
  Matrix matrix = as_matrix({entry.second.type, {columns, rows}, entry.second.bytes});
  MappedFile::drop_pages(matrix.mapped);
  return matrix;
}

Matrix Weights::matrix(std::string_view name, size_t rows, size_t columns) {
  Matrix stored = table(name, rows, columns);
  const bool converts = quant_ && *quant_ != stored.type && is_float(stored.type) &&
                        columns % type_info(*quant_).block_values == 0;
  return converts ? converted(stored, *quant_) : stored;
}

std::vector<float> Weights::vector(std::string_view name, size_t size) {
  const auto& [stored, tensor] = take(name, {size});
  std::vector<float> values(size);
  dequantize(tensor.type, tensor.bytes.data(), values);
  MappedFile::drop_pages(tensor.bytes);
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    fail("tensor {} holds NaN or infinite values; the file is damaged", stored);
  }
  return values;
}

std::vector<float> Weights::optional_vector(std::string_view name, size_t size) {
  return has(name) ? vector(name, size) : std::vector<float>();
}

void Weights::ignore(std::string_view part) {
  for (const auto& [name, tensor] : files_.tensors) {
    if (name.find(part) != name.npos) used_.insert(name);
  }
}

void Weights::require_all_used() const {
  for (const auto& [name, tensor] : files_.tensors) {
    if (!used_.contains(name)) {
      fail(
          "the model has a tensor, {:.100}, that its architecture does not use; this variant is not "
          "supported",
          name);
    }
  }
}

}  // namespace hearth
