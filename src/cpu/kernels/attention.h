#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/heads.h"

// Attention of a few queries to one span of the cache, and the folding of spans. Positions that a query does
// not see get a weight of exactly zero, so its result does not depend on the other queries of its tile.
namespace hearth::cpu {
namespace {

// Weights under 2 ^ -30 of a span's largest count as zero.
constexpr float kLeastScore = -30;

HEARTH_INLINE float* values_of(Partial& partial) { return reinterpret_cast<float*>(&partial + 1); }
HEARTH_INLINE const float* values_of(const Partial& partial) {
  return reinterpret_cast<const float*>(&partial + 1);
}

// Adds `pairs` lines times each row's codes from `first` on, and prefetches as many lines at `upcoming`.
template <size_t Bits, size_t Rows>
HEARTH_INLINE void add_lines(const char* lines, size_t pairs, const Query* rows, size_t first,
                             const char* upcoming, PairSum (&sums)[Rows][2]) {
  constexpr size_t kPerLine = 16 / Bits;
  _Pragma("GCC unroll 1") for (size_t line = 0; line < pairs / kPerLine; ++line) {
    HEARTH_UNROLL for (size_t at = 0; at < 2 * kVectorBytes; at += 64) {
      __builtin_prefetch(upcoming + line * kLineBytes + at, 0, 2);
    }
    const auto first_half = read<Shorts>(lines + line * kLineBytes);
    const auto second_half = read<Shorts>(lines + line * kLineBytes + kVectorBytes);
    HEARTH_UNROLL for (size_t field = 0; field < kPerLine; ++field) {
      const Shorts left = first_half << field * Bits >> (16 - Bits);
      const Shorts right = second_half << field * Bits >> (16 - Bits);
      HEARTH_UNROLL for (size_t row = 0; row < Rows; ++row) {
        const Ints pair = splat(read<int32_t>(rows[row].codes + first + 2 * (line * kPerLine + field)));
        sums[row][0].add(left, pair);
        sums[row][1].add(right, pair);
      }
    }
  }
}

// The pages of a span that a tile of queries reads.
struct SpanPages {
  size_t first_position;
  size_t count;
  const char* heads[kSpanPages + 1];  // the last is where the next span begins, for prefetching
};

using Scores = float[kSpanPositions + kLanes];  // padded so that rows fall into different cache sets

template <size_t Bits, size_t Rows>
[[gnu::noinline]] void score_tile(const HeadLayout& layout, const SpanPages& pages, const Query* queries,
                                  Scores* scores) {
  for (size_t page = 0; page < pages.count; ++page) {
    const char* head = pages.heads[page];
    // The page's values are needed next, and their fetch overlaps this arithmetic.
    const char* upcoming =
        page + 1 < pages.count ? pages.heads[page + 1] : pages.heads[0] + layout.value_scales_at;
    for (size_t at = 0; at < layout.keys_at; at += 64) {
      __builtin_prefetch(upcoming + at, 0, 2);
      __builtin_prefetch(head + layout.value_scales_at + at, 0, 2);
    }
    for (size_t lane = 0; lane < kPagePositions; lane += kTileLanes) {
      const size_t lines_at = layout.keys_at + 4 * lane;
      PairSum sums[Rows][2];
      add_lines<Bits, Rows>(head + lines_at, layout.size / 2, queries, 0, upcoming + lines_at, sums);
      HEARTH_UNROLL for (size_t i = 0; i < 2 * Rows; ++i) {
        const size_t slot = lane + i % 2 * kLanes;
        write(scores[i / 2] + page * kPagePositions + slot,
              to_floats(sums[i / 2][i % 2].total()) * read<Floats>(head + slot * sizeof(float)));
      }
    }
  }
}

// Turns a query's scores into weights, with the values' scales folded in, and fills the head of `partial`.
inline void weigh(const HeadLayout& layout, const SpanPages& pages, const Query& query, float* scores,
                  Query& weights, Partial& partial) {
  const size_t count = pages.count * kPagePositions;
  const auto begin = static_cast<int32_t>(query.begin - pages.first_position);
  const auto end = static_cast<int32_t>(query.end - pages.first_position);
  constexpr float kUnseen = -__builtin_inff();
  if (begin > 0 || end < static_cast<int32_t>(count)) {
    for (size_t at = 0; at < count; at += kLanes) {
      const Ints slots = kLaneNumbers + static_cast<int32_t>(at);
      write(scores + at, ((slots >= begin) & (slots < end)) ? read<Floats>(scores + at) : splat(kUnseen));
    }
  }
  Floats peaks[2] = {splat(kUnseen), splat(kUnseen)};
  for (size_t at = 0; at < count; at += kTileLanes) {
    HEARTH_UNROLL for (size_t half = 0; half < 2; ++half) {
      peaks[half] = greater(read<Floats>(scores + at + half * kLanes), peaks[half]);
    }
  }
  const Floats peak = across(greater(peaks[0], peaks[1]), kGreater);
  const Floats query_scale = splat(query.scale);
  Floats totals{};
  Floats squares{};
  for (size_t page = 0; page < pages.count; ++page) {
    const char* value_scales = pages.heads[page] + layout.value_scales_at;
    HEARTH_UNROLL for (size_t slot = 0; slot < kPagePositions; slot += kLanes) {
      float* address = scores + page * kPagePositions + slot;
      const Floats exponent = (read<Floats>(address) - peak) * query_scale;
      const Floats weight = power_of_two(exponent);
      const auto counts = exponent >= kLeastScore;
      const Floats scaled = counts ? weight * read<Floats>(value_scales + slot * sizeof(float)) : Floats{};
      totals += counts ? weight : Floats{};
      squares = fma(scaled, scaled, squares);
      write(address, scaled);
    }
  }
  partial.peak = peak[0] * query.scale;
  partial.total = across(totals, kAdd)[0];
  weights.scale = greater(1e-30F, __builtin_sqrtf(across(squares, kAdd)[0]) / kCodeLength);
  round_to_codes(scores, count, weights.scale, weights.codes);
}

template <size_t Bits, size_t Rows>
[[gnu::noinline]] void value_tile(const HeadLayout& layout, const SpanPages& pages, const Query* weights,
                                  char* partials) {
  constexpr size_t kPairs = kPagePositions / 2;
  constexpr size_t kSectionBytes = kPairs * kLineBytes * Bits / 16;  // 32 dimensions of one page
  const auto offset = [](size_t dimension) {
    return dimension / kLineLanes * kSectionBytes + dimension % kLineLanes * 4;
  };
  for (size_t dimension = 0; dimension < layout.size; dimension += kTileLanes) {
    PairSum sums[Rows][2];
    for (size_t page = 0; page < pages.count; ++page) {
      // Two sections ahead in reading order: down the pages, then on to the next dimensions, then the next
      // span.
      const size_t later_page =
          page + 2 < pages.count ? page + 2 : lesser(page + 2 - pages.count, pages.count - 1);
      const size_t later = page + 2 < pages.count ? dimension : dimension + kTileLanes;
      const char* upcoming = later < layout.size ? pages.heads[later_page] + layout.values_at + offset(later)
                                                 : pages.heads[pages.count] + later_page * kSectionBytes +
                                                       dimension % kLineLanes * 4;
      add_lines<Bits, Rows>(pages.heads[page] + layout.values_at + offset(dimension), kPairs, weights,
                            page * kPagePositions, upcoming, sums);
    }
    HEARTH_UNROLL for (size_t i = 0; i < 2 * Rows; ++i) {
      auto& partial = *reinterpret_cast<Partial*>(partials + i / 2 * partial_bytes(layout));
      write(values_of(partial) + dimension + i % 2 * kLanes,
            to_floats(sums[i / 2][i % 2].total()) * weights[i / 2].scale);
    }
  }
}

inline void attend_tile(const SpanTask& task, const Query* queries, size_t rows, char* partials) {
  const auto partial = [&](size_t row) -> Partial& {
    return *reinterpret_cast<Partial*>(partials + row * partial_bytes(task.layout));
  };
  const size_t seen_pages = divide_up(queries[rows - 1].end, kPagePositions);
  const size_t first_page = greater<size_t>(task.span * kSpanPages, queries[0].begin / kPagePositions);
  const size_t end_page = lesser((task.span + 1) * kSpanPages, seen_pages);
  if (first_page >= end_page) {
    for (size_t row = 0; row < rows; ++row) partial(row).total = 0;
    return;
  }
  SpanPages pages{first_page * kPagePositions, end_page - first_page, {}};
  for (size_t page = 0; page <= pages.count; ++page) {
    pages.heads[page] = task.pages[lesser(first_page + page, seen_pages - 1)] + task.head_at;
  }

  alignas(64) Scores scores[kWideTileRows];
  Query weights[kWideTileRows];
  with_bits(task.layout.key_bits, [&]<size_t Bits>() {
    with_count<kWideTileRows>(
        rows, [&]<size_t Rows>() { score_tile<Bits, Rows>(task.layout, pages, queries, scores); });
  });
  for (size_t row = 0; row < rows; ++row)
    weigh(task.layout, pages, queries[row], scores[row], weights[row], partial(row));
  with_bits(task.layout.value_bits, [&]<size_t Bits>() {
    with_count<kWideTileRows>(
        rows, [&]<size_t Rows>() { value_tile<Bits, Rows>(task.layout, pages, weights, partials); });
  });
}

inline void attend(const SpanTask& task) {
  const size_t tiles = divide_up(task.count, kWideTileRows);
  for (size_t tile = 0, first = 0; tile < tiles; ++tile) {
    const size_t rows = task.count / tiles + (tile < task.count % tiles ? 1 : 0);
    attend_tile(task, task.queries + first, rows, task.partials + first * partial_bytes(task.layout));
    first += rows;
  }
}

// 2 ^ (score - peak), for a score up to the peak.
HEARTH_INLINE Floats share(float score, float peak) {
  return power_of_two(splat(greater(-100.0F, score - peak)));
}

inline void fold(const HeadLayout& layout, Partial& sum, const Partial& next) {
  if (next.total == 0) return;
  if (sum.total == 0) {
    __builtin_memcpy(&sum, &next, partial_bytes(layout));
    return;
  }
  const float peak = greater(sum.peak, next.peak);
  const Floats kept = share(sum.peak, peak);
  const Floats added = share(next.peak, peak);
  sum.peak = peak;
  sum.total = sum.total * kept[0] + next.total * added[0];
  for (size_t at = 0; at < layout.size; at += kLanes) {
    write(values_of(sum) + at,
          fma(read<Floats>(values_of(sum) + at), kept, read<Floats>(values_of(next) + at) * added));
  }
}

inline void finish(const HeadLayout& layout, Partial& sum, const float* sink) {
  // Only NaN scores leave a query with no weight at all. Dividing by zero then passes the damage on.
  float factor = 1 / sum.total;
  if (sink != nullptr) {
    const float peak = greater(sum.peak, *sink * kLog2E);
    const float kept = share(sum.peak, peak)[0];
    factor = kept / (sum.total * kept + share(*sink * kLog2E, peak)[0]);
  }
  for (size_t at = 0; at < layout.size; at += kLanes)
    write(values_of(sum) + at, read<Floats>(values_of(sum) + at) * factor);
  if (layout.value_bits < 16) spread(values_of(sum), layout.size);
}

}  // namespace
}  // namespace hearth::cpu
