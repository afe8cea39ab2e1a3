#include "models/weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/convert.h"
#include "formats/family.h"

namespace hearth {
namespace {

// A checkpoint's name without the prefixes that depend on the class which saved it.
std::string plain_name(std::string_view name) {
  for (const std::string_view prefix :
       {"model.", "language_model.", "model.", "transformer.", "bert.", "roberta."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const std::string stem(name.substr(0, name.rfind('.')));
  if (name.ends_with("LayerNorm.gamma")) return stem + ".weight";
  if (name.ends_with("LayerNorm.beta")) return stem + ".bias";
  return std::string(name);
}

// Turns "blk.3.ffn_up.7" into "blk.#.ffn_up.#", and returns the numbers.
std::vector<std::string> take_numbers(std::string& name) {
  constexpr const char* kDigits = "0123456789";
  std::vector<std::string> numbers;
  for (size_t dot = name.find('.'); dot != name.npos; dot = name.find('.', dot + 1)) {
    const size_t length = std::min(name.find_first_not_of(kDigits, dot + 1), name.size()) - dot - 1;
    if (length == 0) continue;
    numbers.push_back(name.substr(dot + 1, length));
    name.replace(dot + 1, length, "#");
  }
  return numbers;
}

// A downloader that reserves the whole file first leaves zeros where it stopped. Only the matrices that write
// to the residual stream, in layers that were inserted to be trained later, and unused segment embeddings are
// ever zero on purpose.
void reject_unfilled(std::string_view name, std::string_view stored_name, std::string_view bytes) {
  for (const std::string_view may_be_zero : {"attn_output", "ffn_down", "token_types"}) {
    if (name.find(may_be_zero) != name.npos) return;
  }
  if (bytes.find_first_not_of('\0') == bytes.npos) {
    fail("tensor {} is all zeros: the download is probably incomplete; download the model again",
         stored_name);
  }
}

}  // namespace

Linear Linear::rows(RowRange range) const {
  Linear part{select_rows(matrix, range)};
  for (size_t row = 0; row < range.count && !bias.empty(); ++row) part.bias.push_back(bias[range[row]]);
  return part;
}

Weights::Weights(const ModelFiles& files, TensorNames checkpoint_names, std::optional<TensorType> quant)
    : is_checkpoint_(files.is_checkpoint), checkpoint_names_(checkpoint_names), quant_(quant) {
  if (files.tensors.empty()) {
    fail("{} holds no weights{}", files.path.string(),
         files.is_checkpoint ? ": it needs model.safetensors" : "");
  }
  if (quant) require_quantizable(*quant);
  for (const auto& [name, tensor] : files.tensors) {
    if (name.ends_with("rotary_emb.inv_freq")) continue;  // older checkpoints saved what the settings say
    const auto [entry, is_new] =
        entries_.emplace(is_checkpoint_ ? plain_name(name) : name, Entry{name, &tensor});
    if (!is_new) fail("the tensors {:.100} and {:.100} have the same role", entry->second.name, name);
  }
}

bool Weights::has_key(const std::string& key) const {
  return entries_.contains(key) || entries_.contains(key + "_blocks");
}

Weights::Place Weights::locate(std::string_view name) const {
  Place place{std::string(name)};
  if (!is_checkpoint_) return place;
  std::string pattern(name);
  const std::vector<std::string> numbers = take_numbers(pattern);
  for (const TensorNames names : {checkpoint_names_, TensorNames(kCommonTensorNames)}) {
    for (auto [gguf, choices, is_transposed] : names) {
      if (!pattern.starts_with(gguf)) continue;
      const std::string suffix = pattern.substr(gguf.size());
      if (!suffix.empty() && suffix != ".weight" && suffix != ".bias") continue;
      // From the last choice to the first, which is the one to name if none is there.
      do {
        const size_t start = choices.rfind('|') + 1;
        place = {std::string(choices.substr(start)) + suffix, is_transposed};
        choices = choices.substr(0, std::max<size_t>(start, 1) - 1);
        for (const std::string& number : numbers) place.key.replace(place.key.find('#'), 1, number);
      } while (!choices.empty() && !has_key(place.key));
      return place;
    }
  }
  return place;
}

bool Weights::has(std::string_view name) const { return has_key(locate(name).key); }

const Weights::Entry& Weights::find(const std::string& key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) fail("the model lacks the tensor {}", key);
  return found->second;
}

size_t Weights::rows(std::string_view name) const {
  const std::vector<size_t>& shape = find(locate(name).key).tensor->shape;
  return shape.size() == 1 ? 1 : shape[1];
}

size_t Weights::columns(std::string_view name) const { return find(locate(name).key).tensor->columns(); }

const Weights::Entry& Weights::take(const std::string& key, const std::vector<size_t>& shape,
                                    bool raw_bytes) {
  const auto without_ones = [](std::vector<size_t> lengths) {
    std::erase(lengths, 1);
    return lengths;
  };
  const Entry& entry = find(key);
  if (without_ones(entry.tensor->shape) != without_ones(shape)) {
    fail("tensor {} has the shape {}, but the model's settings call for {}", entry.name,
         fmt::join(entry.tensor->shape, " x "), fmt::join(shape, " x "));
  }
  if ((entry.tensor->type == TensorType::Bytes) != raw_bytes)
    fail("tensor {} has the wrong type", entry.name);
  entries_.at(key).used = true;
  return entry;
}

Matrix Weights::matrix(std::string_view name, size_t rows, size_t columns, size_t count) {
  const Place place = locate(name);
  if (is_checkpoint_ && entries_.contains(place.key + "_blocks")) {
    const Entry& codes = take(place.key + "_blocks", {16, columns / 32, rows, count}, true);
    const Entry& exponents = take(place.key + "_scales", {columns / 32, rows, count}, true);
    if (columns % 32 != 0) fail("tensor {} cannot hold rows of {} values", codes.name, columns);
    reject_unfilled(name, codes.name, codes.tensor->bytes);
    return as_mxfp4_matrix(codes.tensor->bytes, exponents.tensor->bytes, columns);
  }
  std::vector<size_t> shape = {columns, rows};
  if (place.transposed) std::swap(shape[0], shape[1]);
  if (count > 1) shape.push_back(count);
  const Entry& entry = take(place.key, shape);
  const Tensor tensor{entry.tensor->type, shape, entry.tensor->bytes};
  if (shape[0] % type_info(tensor.type).block_values != 0) fail("tensor {} is transposed", entry.name);
  reject_unfilled(name, entry.name, tensor.bytes);
  MappedFile::drop_pages(tensor.bytes);
  return place.transposed ? transposed(tensor, count) : as_matrix(tensor);
}

Linear Weights::linear(const std::string& name, size_t rows, size_t columns, size_t count) {
  const Matrix stored = matrix(name + ".weight", rows, columns, count);
  const bool converts = quant_ && *quant_ != stored.type && is_float(stored.type) &&
                        columns % type_info(*quant_).block_values == 0;
  return {converts ? converted(stored, *quant_) : stored, optional_vector(name + ".bias", rows, count)};
}

std::vector<float> Weights::vector(std::string_view name, size_t size, size_t rows) {
  const Entry& entry = take(locate(name).key, rows == 1 ? std::vector{size} : std::vector{size, rows});
  std::vector<float> values(size * rows);
  dequantize(entry.tensor->type, entry.tensor->bytes.data(), values);
  MappedFile::drop_pages(entry.tensor->bytes);
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    fail("tensor {} holds NaN or infinite values; the file is damaged", entry.name);
  }
  return values;
}

std::vector<float> Weights::optional_vector(std::string_view name, size_t size, size_t rows) {
  return has(name) ? vector(name, size, rows) : std::vector<float>();
}

void Weights::ignore(std::string_view name) {
  const std::string key = locate(name).key;
  // '/' is the character after '.'.
  std::for_each(entries_.lower_bound(key), entries_.lower_bound(key + '/'),
                [](auto& entry) { entry.second.used = true; });
}

void Weights::require_all_used() const {
  for (const auto& [key, entry] : entries_) {
    if (entry.used) continue;
    fail("the model has a tensor, {:.100}, that its architecture does not use; this variant is not supported",
         entry.name);
  }
}

}  // namespace hearth
