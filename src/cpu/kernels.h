#pragma once

#include <cstddef>
#include <cstdint>

#include "base/limits.h"
#include "cpu/packed_layout.h"
#include "cpu/page_layout.h"
#include "plan/epilogue.h"

// What each instruction set implements. Arguments are plain data: no inline function may be shared with code
// that is compiled for another set.
namespace hearth::cpu {

constexpr size_t kLongestStrip = 32;  // rows, in any instruction set

struct NormTask {
  bool enabled = false;
  bool centered = false;
  float epsilon = 0;
  const float* weight = nullptr;
  const float* bias = nullptr;
  float scale = 1;
  Combine combine = Combine::Store;
};

// Some strips of a packed matrix times some encoded rows.
struct ProductTask {
  TensorType type{};
  size_t columns = 0;
  const char* weights = nullptr;  // the whole matrix
  size_t first_strip = 0;
  size_t end_strip = 0;
  const char* upcoming = nullptr;  // what the thread reads next, if that is not what follows these strips

  size_t rows = 0;
  const char* inputs = nullptr;
  size_t input_stride = 0;               // bytes
  const uint32_t* input_rows = nullptr;  // null: 0, 1, 2...
  float* outputs = nullptr;              // written up to the end of the last strip
  size_t output_stride = 0;              // floats
  const uint32_t* output_rows = nullptr;

  const float* bias = nullptr;
  size_t bias_count = 0;
  Activation activation = Activation::None;
  float scale = 1;
  const float* row_scales = nullptr;  // in place of `scale`
  size_t row_scale_stride = 1;
  Combine combine = Combine::Store;

  char* scratch = nullptr;  // product_scratch_bytes(columns), aligned to 64
};

// An unpacked strip has a byte for each code, and less than half as much again for scales.
[[gnu::always_inline]] constexpr size_t product_scratch_bytes(size_t columns) {
  return round_up(kLongestStrip * columns * 3 / 2, 64);
}

// A query head, or a row of attention weights, as int16 codes times a scale.
struct alignas(64) Query {
  int16_t codes[limits::kHeadSize];
  float scale;
  uint32_t begin;  // the positions that it sees
  uint32_t end;
};

// Attention over some of a query's positions. It is followed in memory by HeadLayout::size weighted values.
struct alignas(64) Partial {
  float peak;   // the largest score, in powers of two
  float total;  // of the weights 2 ^ (score - peak); 0 if no position was seen
};

[[gnu::always_inline]] constexpr size_t partial_bytes(const HeadLayout& layout) {
  return sizeof(Partial) + layout.size * sizeof(float);
}

[[gnu::always_inline]] inline Partial& partial_at(const HeadLayout& layout, char* partials, size_t index) {
  return *reinterpret_cast<Partial*>(partials + index * partial_bytes(layout));
}

// Queries of one key-value head against one span of the cache.
struct SpanTask {
  HeadLayout layout{};
  char* const* pages = nullptr;  // the sequence's
  size_t head_at = 0;            // bytes into each page
  size_t span = 0;
  const Query* queries = nullptr;  // with rising begins and ends
  size_t count = 0;
  char* partials = nullptr;               // one for each query
  const char* upcoming[kSpanPages] = {};  // the head's part of each page that the thread reads next, or null
};

// A range of channels of one run, through a causal convolution and SiLU.
struct ConvolutionTask {
  size_t channels = 0;
  size_t taps = 0;
  size_t rows = 0;
  const float* weights = nullptr;  // [taps][stride], the newest tap last
  float* history = nullptr;  // [taps - 1][stride]: the inputs before these rows, and afterwards the last ones
  size_t stride = 0;
  float* values = nullptr;  // [rows][value_stride], changed in place
  size_t value_stride = 0;
};

// The delta rule for kLineLanes value dimensions of one head, over the rows of one run.
struct DeltaTask {
  size_t key_size = 0;
  size_t dimensions = 0;  // that are real, and not padding
  size_t rows = 0;
  float* state = nullptr;  // [key_size][kLineLanes]
  const float* queries = nullptr;
  const float* keys = nullptr;
  const float* values = nullptr;
  size_t stride = 0;  // of those three
  const float* decays = nullptr;
  const float* strengths = nullptr;
  size_t decay_stride = 0;
  size_t strength_stride = 0;
  float* outputs = nullptr;
  size_t output_stride = 0;
};

struct Kernels {
  const char* name;
  size_t strip_rows;

  void (*normalize)(const NormTask& task, const float* input, size_t count, float* output);
  void (*encode)(InputFormat format, const float* input, size_t count, char* output);
  void (*multiply)(const ProductTask& task);

  // `turns` holds a cosine for each pair, then a sine for each.
  void (*rotate)(float* head, const float* turns, size_t pairs, bool adjacent);
  // These two take heads that are padded to layout.size, and may overwrite them.
  void (*encode_query)(const HeadLayout& layout, float* head, float score_scale, Query& query);
  void (*store_position)(const HeadLayout& layout, float* key, float* value, char* page_head, size_t slot);
  void (*attend)(const SpanTask& task);
  // Folds `next` into `sum`, which covers the positions before it.
  void (*fold)(const HeadLayout& layout, Partial& sum, const Partial& next);
  // Turns the values behind `sum` into the head's output. `sink` may be null.
  void (*finish)(const HeadLayout& layout, Partial& sum, const float* sink);

  void (*convolve)(const ConvolutionTask& task);
  void (*delta_rule)(const DeltaTask& task);

  // For measuring the machine's ceilings. The first returns something, so that its reads are not optimized
  // away, and the second how many int8 multiply-adds it did.
  uint32_t (*read_memory)(const char* bytes, size_t count);
  size_t (*multiply_registers)(size_t rounds);
};

}  // namespace hearth::cpu
