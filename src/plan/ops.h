#pragma once

#include <cstddef>
#include <optional>
#include <variant>
#include <vector>

#include "plan/epilogue.h"

// The coarse operations that a plan is made of. Each applies to every row of a step.
namespace hearth {

// Floats, [rows of the step][width].
struct Buffer {
  size_t id = 0;
  size_t width = 0;
  size_t first = 0;  // where this part of each row starts; a product writes to a part in multiples of 32
};

using MatrixId = size_t;  // index into Plan::matrices

struct Norm {
  std::vector<float> weight;  // empty: ones
  float epsilon = 0;
  bool centered = false;  // subtract the mean first, as LayerNorm does
  std::vector<float> bias = {};
};

// output = scale * table[the row's token, position or segment]
struct Embed {
  static constexpr const char* kName = "embed";
  enum class Index : uint8_t { ByToken, ByPosition, BySegment };
  MatrixId table = 0;
  Buffer output;
  Index index = Index::ByToken;
  float scale = 1;
  Combine combine = Combine::Store;
};

// output = scale * norm(input), the norm taken over each `group` values (0: the whole row). May work in
// place.
struct Normalize {
  static constexpr const char* kName = "normalize";
  Buffer input;
  Buffer output;
  std::optional<Norm> norm;
  Combine combine = Combine::Store;
  float scale = 1;
  size_t group = 0;
};

// output = scale * activation(matrix * input + bias)
struct Projection {
  MatrixId matrix = 0;
  Buffer output;
  std::vector<float> bias = {};
  Activation activation = Activation::None;
  Combine combine = Combine::Store;
  float scale = 1;
};

// Projections of one input, normalized first. Those that share an output apply in order: a gate, then what it
// gates.
struct Product {
  static constexpr const char* kName = "product";
  Buffer input;
  std::optional<Norm> norm;
  std::vector<Projection> projections;
  std::optional<Buffer> row_scale = {};  // [1]: each row's own value in place of the projections' scales
};

struct Rotation {
  std::vector<float>
      frequencies;  // radians per position, for each pair; dimensions past the pairs stay as they are
  bool adjacent_pairs = false;  // (2i, 2i + 1) rather than (i, i + pairs)
  float magnitude = 1;
  bool operator==(const Rotation&) const = default;
};

// Normalizes and rotates each head, stores keys and values in the cache, and attends to the cache.
struct Attention {
  static constexpr const char* kName = "attention";
  Buffer queries;  // [heads][head_size]
  Buffer keys;     // [kv_heads][head_size]
  Buffer values;
  Buffer output;
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
  size_t cache = 0;     // index into Plan::caches
  bool stores = true;   // false: only reads a cache that an earlier layer filled
  bool attends = true;  // false: only fills the cache
  float score_scale = 1;
  std::optional<size_t> rotation = {};  // index into Plan::rotations
  std::optional<Norm> query_norm = {};
  std::optional<Norm> key_norm = {};
  std::optional<Norm> value_norm = {};
  std::vector<float> sinks = {};     // [heads]: one more score in each softmax, with no value
  Combine combine = Combine::Store;  // Multiply applies a gate that is already in `output`
  // Scores are also multiplied by 1 + sharpening * ln(1 + floor(position / sharpening_period)).
  float sharpening = 0;
  size_t sharpening_period = 1;
};

// output += the weighted sum of the `used` experts with the highest scores, each a gated feed-forward of the
// input. The weights are the softmax of the scores.
struct Experts {
  static constexpr const char* kName = "experts";
  struct Expert {
    // Their outputs and ways of combining are ignored. The scale of `down` multiplies the expert's weight.
    Projection gate;
    Projection up;
    Projection down;
  };

  Buffer input;
  std::optional<Norm> norm;
  Buffer scores;  // [experts]
  Buffer output;  // may be the input
  std::vector<Expert> experts;
  size_t used = 0;
  bool renormalize = true;         // take the softmax over the chosen experts only
  Combine combine = Combine::Add;  // or Store
};

// Gated DeltaNet: a causal convolution with SiLU, then the delta rule on a state for each value head.
//   q, k = each head scaled to length 1
//   M = exp(decay_rate * softplus(step)) M;  M += k (strength (v - M'k))';  output = M'q / sqrt(key_size)
struct DeltaRule {
  static constexpr const char* kName = "delta rule";
  Buffer mixed;      // queries and keys, each [key_heads][key_size], then values, [value_heads][value_size]
  Buffer strength;   // [value_heads]
  Buffer step;       // [value_heads]
  Buffer output;     // [value_heads][value_size]
  size_t state = 0;  // index into Plan::states, which has the sizes
  std::vector<float> convolution;   // [taps][mixed.width], the newest tap last
  std::vector<float> decay_rates;   // [value_heads], negative
  std::vector<size_t> key_head_of;  // [value_heads]
  float epsilon = 0;                // added to a head's squared length
};

// Drops the rows whose output nobody asked for. Later ops see only the rest, and of those only these buffers.
struct KeepOutputs {
  static constexpr const char* kName = "keep outputs";
  std::vector<Buffer> buffers;
};

using Op = std::variant<Embed, Normalize, Product, Attention, Experts, DeltaRule, KeepOutputs>;

}  // namespace hearth
