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

// Adds line_at(0), line_at(1)... times each row's codes, and prefetches as many bytes at upcoming_at(0)...
// It is one flat loop because GCC keeps the sums in registers only then.
template <size_t Bits, size_t Rows, class LineAt, class UpcomingAt>
HEARTH_INLINE void add_lines(size_t lines, LineAt line_at, UpcomingAt upcoming_at, const Query* rows,
                             PairSum (&sums)[Rows][2]) {
  constexpr size_t kPerLine = 16 / Bits;
  _Pragma("GCC unroll 1") for (size_t line = 0; line < lines; ++line) {
    HEARTH_UNROLL for (size_t at = 0; at < kTileBytes; at += 64)
        __builtin_prefetch(upcoming_at(line) + at, 0, 2);
    const auto first_half = read<Shorts>(line_at(line));
    const auto second_half = read<Shorts>(line_at(line) + kVectorBytes);
    HEARTH_UNROLL for (size_t field = 0; field < kPerLine; ++field) {
      const Shorts left = first_half << field * Bits >> (16 - Bits);
      const Shorts right = second_half << field * Bits >> (16 - Bits);
      HEARTH_UNROLL for (size_t row = 0; row < Rows; ++row) {
        const Ints pair = splat(read<int32_t>(rows[row].codes + 2 * (line * kPerLine + field)));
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
  const char* heads[kSpanPages];
  const char* upcoming[kSpanPages];  // each is prefetched, in order, while its counterpart is read
};

using Scores = float[kSpanPositions + kLanes];  // padded so that rows fall into different cache sets

template <size_t Bits, size_t Rows>
[[gnu::noinline]] void score_tile(const HeadLayout& layout, const SpanPages& pages, const Query* queries,
                                  Scores* scores) {
  for (size_t page = 0; page < pages.count; ++page) {
    const char* head = pages.heads[page];
    const char* upcoming = pages.upcoming[page];
    for (size_t at = 0; at < layout.keys_at; at += 64) {
      __builtin_prefetch(upcoming + layout.value_scales_at + at, 0, 2);
      __builtin_prefetch(upcoming + at, 0, 2);
    }
    for (size_t lane = 0; lane < kPagePositions; lane += kTileLanes) {
      PairSum sums[Rows][2];
      const size_t lines = layout.size * Bits / 32;
      const char* keys = head + layout.keys_at + 4 * lane;
      const char* later = upcoming + layout.keys_at + 4 * lane * lines;
      add_lines<Bits, Rows>(
          lines, [=](size_t line) { return keys + line * kLineBytes; },
          [=](size_t line) { return later + line * kTileBytes; }, queries, sums);
      HEARTH_UNROLL for (size_t i = 0; i < 2 * Rows; ++i) {
        const size_t slot = lane + i % 2 * kLanes;
        write(scores[i / 2] + page * kPagePositions + slot,
              to_floats(sums[i / 2][i % 2].total()) * read<Floats>(head + slot * sizeof(float)));
      }
    }
  }
}

// Hides the positions that a query does not see, and returns the largest of its other scores.
HEARTH_INLINE float mask_scores(const SpanPages& pages, const Query& query, float* scores) {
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
  return across(greater(peaks[0], peaks[1]), kGreater)[0];
}

// Turns scores into weights, with the values' scales folded in, and fills the head of each partial. Each
// stage goes through all rows before the next begins, so that their slow reductions overlap.
inline void weigh(const HeadLayout& layout, const SpanPages& pages, const Query* queries, size_t rows,
                  Scores* scores, Query* weights, char* partials) {
  float peaks[kWideTileRows];
  Floats totals[kWideTileRows];
  Floats squares[kWideTileRows];
  for (size_t row = 0; row < rows; ++row) peaks[row] = mask_scores(pages, queries[row], scores[row]);
  for (size_t row = 0; row < rows; ++row) {
    const Floats peak = splat(peaks[row]);
    const Floats query_scale = splat(queries[row].scale);
    Floats total{};
    Floats square{};
    for (size_t page = 0; page < pages.count; ++page) {
      const char* value_scales = pages.heads[page] + layout.value_scales_at;
      HEARTH_UNROLL for (size_t slot = 0; slot < kPagePositions; slot += kLanes) {
        float* address = scores[row] + page * kPagePositions + slot;
        const Floats exponent = (read<Floats>(address) - peak) * query_scale;
        const Floats weight = power_of_two(exponent);
        const auto counts = exponent >= kLeastScore;
        const Floats scaled = counts ? weight * read<Floats>(value_scales + slot * sizeof(float)) : Floats{};
        total += counts ? weight : Floats{};
        square = fma(scaled, scaled, square);
        write(address, scaled);
      }
    }
    totals[row] = total;
    squares[row] = square;
  }
  for (size_t row = 0; row < rows; ++row) {
    partial_at(layout, partials, row) = {peaks[row] * queries[row].scale, across(totals[row], kAdd)[0]};
    weights[row].scale = greater(1e-30F, __builtin_sqrtf(across(squares[row], kAdd)[0]) * (1 / kCodeLength));
  }
  for (size_t row = 0; row < rows; ++row) {
    round_to_codes(scores[row], pages.count * kPagePositions, weights[row].scale, weights[row].codes);
  }
}

template <size_t Bits, size_t Rows>
[[gnu::noinline]] void value_tile(const HeadLayout& layout, const SpanPages& pages, const Query* weights,
                                  char* partials) {
  constexpr size_t kLines = kPagePositions * Bits / 32;  // for 32 dimensions of one page
  size_t upcoming_page = 0;
  size_t upcoming_at = layout.values_at;
  for (size_t dimension = 0; dimension < layout.size; dimension += kTileLanes) {
    const char* later[kSpanPages];
    for (size_t page = 0; page < pages.count; ++page) {
      later[page] = pages.upcoming[upcoming_page] + upcoming_at;
      upcoming_at += kLines * kTileBytes;
      if (upcoming_at == layout.bytes) {
        upcoming_at = layout.values_at;
        ++upcoming_page;
      }
    }
    const size_t at =
        layout.values_at + dimension / kLineLanes * kLines * kLineBytes + dimension % kLineLanes * 4;
    PairSum sums[Rows][2];
    add_lines<Bits, Rows>(
        pages.count * kLines,
        [&](size_t line) { return pages.heads[line / kLines] + at + line % kLines * kLineBytes; },
        [&](size_t line) { return later[line / kLines] + line % kLines * kTileBytes; }, weights, sums);
    HEARTH_UNROLL for (size_t i = 0; i < 2 * Rows; ++i) {
      write(values_of(partial_at(layout, partials, i / 2)) + dimension + i % 2 * kLanes,
            to_floats(sums[i / 2][i % 2].total()) * weights[i / 2].scale);
    }
  }
}

// The task's tiles take turns to prefetch: this one has the pages whose bit is set in `turns`.
inline void attend_tile(const SpanTask& task, const Query* queries, size_t rows, char* partials,
                        uint32_t turns) {
  const size_t seen_pages = divide_up(queries[rows - 1].end, kPagePositions);
  const size_t first_page = greater<size_t>(task.span * kSpanPages, queries[0].begin / kPagePositions);
  const size_t end_page = lesser((task.span + 1) * kSpanPages, seen_pages);
  if (first_page >= end_page) {
    for (size_t row = 0; row < rows; ++row) partial_at(task.layout, partials, row).total = 0;
    return;
  }
  SpanPages pages{first_page * kPagePositions, end_page - first_page, {}, {}};
  for (size_t page = 0; page < pages.count; ++page) {
    pages.heads[page] = task.pages[first_page + page] + task.head_at;
    const bool fetches = (turns >> page & 1) != 0 && task.upcoming[page] != nullptr;
    pages.upcoming[page] = fetches ? task.upcoming[page] : pages.heads[page];
  }

  alignas(64) Scores scores[kWideTileRows];
  Query weights[kWideTileRows];
  with_bits(task.layout.key_bits, [&]<size_t Bits>() {
    with_count<kWideTileRows>(
        rows, [&]<size_t Rows>() { score_tile<Bits, Rows>(task.layout, pages, queries, scores); });
  });
  weigh(task.layout, pages, queries, rows, scores, weights, partials);
  with_bits(task.layout.value_bits, [&]<size_t Bits>() {
    with_count<kWideTileRows>(
        rows, [&]<size_t Rows>() { value_tile<Bits, Rows>(task.layout, pages, weights, partials); });
  });
}

inline void attend(const SpanTask& task) {
  const size_t tiles = divide_up(task.count, kWideTileRows);
  for (size_t tile = 0, first = 0; tile < tiles; ++tile) {
    const size_t rows = task.count / tiles + (tile < task.count % tiles ? 1 : 0);
    uint32_t turns = 0;
    for (size_t page = tile; page < kSpanPages; page += tiles) turns |= 1U << page;
    attend_tile(task, task.queries + first, rows, task.partials + first * partial_bytes(task.layout), turns);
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
