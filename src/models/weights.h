#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/matrix.h"
#include "formats/model_files.h"

namespace hearth {

// What a checkpoint calls each GGUF tensor, without ".weight" or ".bias". In both names, "#" is the layer.
using TensorNames = std::map<std::string, std::string, std::less<>>;

// A model's tensors under their GGUF names, such as "blk.3.attn_q.weight", checked against the expected
// shapes.
class Weights {
 public:
  // `quant` is the type that float matrices take on the way in.
  Weights(const ModelFiles& files, TensorNames checkpoint_names, std::optional<TensorType> quant);

  bool has(std::string_view name) const;
  // The length of the last dimension: a matrix's rows.
  size_t rows(std::string_view name) const;

  // As it is stored, for looking rows up.
  Matrix table(std::string_view name, size_t rows, size_t columns);
  // For multiplying, so in the requested type where its blocks fit.
  Matrix matrix(std::string_view name, size_t rows, size_t columns);
  std::vector<float> vector(std::string_view name, size_t size);
  // Empty if the model has no such tensor.
  std::vector<float> optional_vector(std::string_view name, size_t size);

  // Fails if a tensor has not been asked for: ignoring a part of a model would give wrong results in silence.
  void require_all_used() const;
  // Exempts the tensors whose name in the file contains `part`.
  void ignore(std::string_view part);

 private:
  std::string stored_name(std::string_view name) const;
  const TensorTable::value_type& find(std::string_view name) const;
  const TensorTable::value_type& take(std::string_view name, const std::vector<size_t>& shape);

  const ModelFiles& files_;
  TensorNames checkpoint_names_;
  std::optional<TensorType> quant_;
  std::set<std::string_view> used_;
};

}  // namespace hearth
