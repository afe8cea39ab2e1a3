#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/matrix.h"
#include "formats/model_files.h"
#include "models/tensor_names.h"

namespace hearth {

// A matrix, and its bias if it has one.
struct Linear {
  Matrix matrix;
  std::vector<float> bias = {};

  Linear rows(RowRange range) const;
};

// A model's tensors under their GGUF names, such as "blk.3.attn_q.weight", checked against the expected
// shapes.
class Weights {
 public:
  // `quant` is the type that float matrices take on the way in.
  Weights(const ModelFiles& files, TensorNames checkpoint_names, std::optional<TensorType> quant);

  bool has(std::string_view name) const;
  // Of a matrix that is not transposed. A vector is one row.
  size_t rows(std::string_view name) const;
  size_t columns(std::string_view name) const;

  // In the type that it is stored in. A stack of `count` matrices comes as one, the first at the top.
  Matrix matrix(std::string_view name, size_t rows, size_t columns, size_t count = 1);
  // In the requested type where its blocks fit. Takes the name without ".weight".
  Linear linear(const std::string& name, size_t rows, size_t columns, size_t count = 1);

  // `rows` rows of `size` values.
  std::vector<float> vector(std::string_view name, size_t size, size_t rows = 1);
  // Empty if the model has no such tensor.
  std::vector<float> optional_vector(std::string_view name, size_t size, size_t rows = 1);

  // Fails if a tensor has not been asked for: ignoring a part of a model would give wrong results in silence.
  void require_all_used() const;
  // Exempts the tensor or the group of tensors with this name, such as "output" or "blk.24".
  void ignore(std::string_view name);

 private:
  struct Entry {
    std::string_view name;  // as in the file
    const Tensor* tensor;
    bool used = false;
  };
  struct Place {
    std::string key;  // in entries_, if the model has the tensor
    bool transposed = false;
  };

  bool has_key(const std::string& key) const;
  Place locate(std::string_view name) const;
  const Entry& find(const std::string& key) const;
  const Entry& take(const std::string& key, const std::vector<size_t>& shape, bool raw_bytes = false);

  bool is_checkpoint_;
  TensorNames checkpoint_names_;
  std::optional<TensorType> quant_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace hearth
