#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/matrix.h"
#include "plan/ops.h"

namespace hearth {

// The keys and values of one attention layer.
struct CacheShape {
  size_t kv_heads = 0;
  size_t head_size = 0;
  size_t window = 0;  // a token sees this many positions, its own included; 0: all
};

// What one recurrent layer carries from token to token.
struct StateShape {
  size_t key_heads = 0;
  size_t key_size = 0;
  size_t value_heads = 0;
  size_t value_size = 0;
  size_t taps = 0;

  size_t channels() const { return 2 * key_heads * key_size + value_heads * value_size; }
};

// A layer after the last, which guesses the token after a row's from that row's token and the hidden state of
// the row before. So its cache, like any other, depends only on the tokens up to each position.
struct DraftHead {
  Buffer hidden;               // of every row, from the plan's ops or from a guess
  Buffer before;               // the input: the hidden state of the row before, or zeros at position 0
  std::vector<Op> fill = {};   // stores its keys and values
  std::vector<Op> guess = {};  // does that too, and gives the plan's result for every row
};

// A model as a flat list of ops, settled before any matrix is read.
struct Plan {
  struct BufferInfo {
    std::string name;
    size_t width = 0;
  };

  std::vector<Op> ops;
  std::vector<Matrix> matrices;
  std::vector<BufferInfo> buffers;
  std::vector<CacheShape> caches;
  std::vector<StateShape> states;
  std::vector<Rotation> rotations;
  Buffer result;  // for each output row: logits, a hidden state or scores
  std::optional<DraftHead> draft_head;

  // Layers that use the same name share the memory.
  Buffer buffer(std::string_view name, size_t width);
  MatrixId add(Matrix matrix);
  size_t add(const CacheShape& cache);
  size_t add(const StateShape& state);
  size_t add(const Rotation& rotation);
  void add(Op op);

  // "attention", "product: residual -> hidden"
  std::string describe(const Op& op) const;

  // The longest window of any layer; 0 if none has one.
  size_t window() const;
};

}  // namespace hearth
