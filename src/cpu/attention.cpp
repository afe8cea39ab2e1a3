#include <cmath>
#include <cstring>

#include "cpu/ops.h"

namespace hearth::cpu {
namespace {

// Queries that go through the cache together, so that each span is read from memory once for them all.
constexpr size_t kUnitQueries = 96;
// Room for the spans' partial results, when a step with few heads to share out is also divided by span.
constexpr size_t kSplitBytes = size_t{8} << 20;

// Consecutive rows of one run.
struct Piece {
  const Run* run;
  size_t first_row;
  size_t rows;
};

size_t piece_rows(const Attention& op) {
  return std::max<size_t>(1, kUnitQueries / (op.heads / op.kv_heads));
}

class AttentionStep {
 public:
  AttentionStep(const Attention& op, Workspace& space)
      : op_(op),
        space_(space),
        kernels_(space.kernels),
        layout_(space.layout.caches[op.cache].head),
        window_(space.plan.caches[op.cache].window),
        group_(op.heads / op.kv_heads) {}

  void run() {
    if (!op_.attends) return store_all();
    pieces_ = cut([&](size_t /*row*/) { return piece_rows(op_); });
    size_t most_spans = 0;
    for (const Piece& piece : pieces_) most_spans = std::max(most_spans, end_span(piece) - first_span(piece));
    const size_t threads = space_.pool.threads();
    const bool by_span = threads > 1 && units() < 4 * threads && most_spans > 1 &&
                         space_.rows * op_.heads * most_spans * partial_bytes(layout_) <= kSplitBytes;
    // A unit that has all the rows of its run needs nobody else's keys, so it stores its own.
    const bool units_store = !by_span && pieces_.size() == space_.step.runs.size();
    if (op_.stores && !units_store) store_all();
    if (by_span) return attend_by_span(most_spans);

    space_.pool.for_each(units(), [&](size_t unit, size_t thread) {
      if (op_.stores && units_store) store(piece_of(unit), unit % op_.kv_heads);
      SpanTask task = begin(unit, thread);
      task.partials = sums(piece_of(unit), thread) + task.count * partial_bytes(layout_);
      conclude(unit, thread, [&](size_t span) {
        attend(task, unit, span);
        return task.partials;
      });
    });
  }

 private:
  // A unit of work is one piece and one key-value head.
  size_t units() const { return pieces_.size() * op_.kv_heads; }
  const Piece& piece_of(size_t unit) const { return pieces_[unit / op_.kv_heads]; }

  // Its pieces end with their page, because neighbouring positions share words.
  void store_all() const {
    const std::span<const Piece> pieces =
        cut([&](size_t row) { return kPagePositions - space_.step.rows[row].position % kPagePositions; },
            pieces_.size());
    const size_t unit_heads = space_.rows == 1 ? op_.kv_heads : 1;
    space_.pool.for_each(pieces.size() * op_.kv_heads / unit_heads, [&](size_t unit, size_t /*thread*/) {
      for (size_t index = unit * unit_heads; index < (unit + 1) * unit_heads; ++index) {
        store(pieces[index / op_.kv_heads], index % op_.kv_heads);
      }
    });
  }

  // Attends to one span, while fetching the one that follows it in this unit or the next.
  void attend(SpanTask& task, size_t unit, size_t span) const {
    task.span = span++;
    if (span == end_span(piece_of(unit))) {
      unit = std::min(unit + 1, units() - 1);
      span = first_span(piece_of(unit));
    }
    const Piece& piece = piece_of(unit);
    const size_t first =
        std::max(span * kSpanPages, visible_begin(space_.step.rows[piece.first_row]) / kPagePositions);
    const size_t end = divide_up(visible_end(piece), kPagePositions);
    for (size_t index = 0; index < kSpanPages; ++index) {
      task.upcoming[index] =
          first + index < end ? pages(piece)[first + index] + head_at(unit % op_.kv_heads) : nullptr;
    }
    kernels_.attend(task);
  }

  // Cuts the step's runs into pieces of at most most_rows(first row), listed in the shared scratch after
  // `skipped` others.
  template <class MostRows>
  std::span<const Piece> cut(const MostRows& most_rows, size_t skipped = 0) const {
    auto* pieces = reinterpret_cast<Piece*>(space_.shared_scratch() + kSplitBytes) + skipped;
    size_t count = 0;
    for (const Run& run : space_.step.runs) {
      const size_t end = run.first_row + run.rows;
      for (size_t row = run.first_row; row < end; row += pieces[count++].rows) {
        pieces[count] = {&run, row, std::min(end - row, most_rows(row))};
      }
    }
    return {pieces, count};
  }

  char* const* pages(const Piece& piece) const {
    return (window_ == 0 ? piece.run->pages : piece.run->window_pages).data();
  }
  size_t head_at(size_t kv_head) const {
    return space_.layout.caches[op_.cache].at + kv_head * layout_.bytes;
  }

  uint32_t visible_begin(const Row& row) const {
    return window_ == 0 || row.position < window_ ? 0 : row.position + 1 - window_;
  }
  size_t first_span(const Piece& piece) const {
    return visible_begin(space_.step.rows[piece.first_row]) / kSpanPositions;
  }
  size_t visible_end(const Piece& piece) const {
    return space_.step.rows[piece.first_row + piece.rows - 1].visible_end;
  }
  size_t end_span(const Piece& piece) const { return divide_up(visible_end(piece), kSpanPositions); }

  float score_scale(const Row& row) const {
    if (op_.sharpening == 0) return op_.score_scale;
    const size_t periods = row.position / op_.sharpening_period;
    return op_.score_scale * (1 + op_.sharpening * std::log1p(static_cast<float>(periods)));
  }

  void load_head(Buffer buffer, size_t row, size_t head, const std::optional<Norm>& norm, bool rotated,
                 float* values) const {
    // A head's rows lie too far apart for the processor to foresee.
    const float* later = space_.row(buffer, row + 2) + head * op_.head_size;
    for (size_t at = 0; at < op_.head_size; at += 16) __builtin_prefetch(later + at);
    kernels_.normalize(norm_task(norm), space_.row(buffer, row) + head * op_.head_size, op_.head_size,
                       values);
    std::fill(values + op_.head_size, values + layout_.size, 0.0F);
    if (!rotated || !op_.rotation) return;
    const Rotation& rotation = space_.plan.rotations[*op_.rotation];
    kernels_.rotate(values, space_.row(space_.layout.rotations[*op_.rotation], row),
                    rotation.frequencies.size(), rotation.adjacent_pairs);
  }

  void store(const Piece& piece, size_t kv_head) const {
    alignas(64) float key[limits::kHeadSize];
    alignas(64) float value[limits::kHeadSize];
    for (size_t row = piece.first_row; row < piece.first_row + piece.rows; ++row) {
      load_head(op_.keys, row, kv_head, op_.key_norm, true, key);
      load_head(op_.values, row, kv_head, op_.value_norm, false, value);
      const size_t position = space_.step.rows[row].position;
      kernels_.store_position(layout_, key, value, pages(piece)[position / kPagePositions] + head_at(kv_head),
                              position % kPagePositions);
    }
  }

  // A thread's scratch holds a piece's queries, then their running sums, then their partials for one span.
  char* sums(const Piece& piece, size_t thread) const {
    return space_.private_scratch(thread) + piece.rows * group_ * sizeof(Query);
  }

  SpanTask begin(size_t unit, size_t thread) const {
    const Piece& piece = piece_of(unit);
    const size_t kv_head = unit % op_.kv_heads;
    auto* queries = reinterpret_cast<Query*>(space_.private_scratch(thread));
    alignas(64) float head[limits::kHeadSize];
    for (size_t index = 0; index < piece.rows * group_; ++index) {
      const size_t row = piece.first_row + index / group_;
      load_head(op_.queries, row, kv_head * group_ + index % group_, op_.query_norm, true, head);
      kernels_.encode_query(layout_, head, score_scale(space_.step.rows[row]), queries[index]);
      queries[index].begin = visible_begin(space_.step.rows[row]);
      queries[index].end = space_.step.rows[row].visible_end;
    }
    return {layout_, pages(piece), head_at(kv_head), 0, queries, piece.rows * group_};
  }

  // Folds partials_of(span) in order, and writes the piece's output.
  template <class PartialsOf>
  void conclude(size_t unit, size_t thread, const PartialsOf& partials_of) const {
    const Piece& piece = piece_of(unit);
    const size_t kv_head = unit % op_.kv_heads;
    const size_t count = piece.rows * group_;
    char* running = sums(piece, thread);
    for (size_t index = 0; index < count; ++index) partial_at(layout_, running, index).total = 0;
    for (size_t span = first_span(piece); span < end_span(piece); ++span) {
      char* partials = partials_of(span);
      for (size_t index = 0; index < count; ++index) {
        kernels_.fold(layout_, partial_at(layout_, running, index), partial_at(layout_, partials, index));
      }
    }
    for (size_t index = 0; index < count; ++index) {
      const size_t head = kv_head * group_ + index % group_;
      Partial& sum = partial_at(layout_, running, index);
      kernels_.finish(layout_, sum, op_.sinks.empty() ? nullptr : &op_.sinks[head]);
      kernels_.normalize({.combine = op_.combine}, reinterpret_cast<float*>(&sum + 1), op_.head_size,
                         space_.row(op_.output, piece.first_row + index / group_) + head * op_.head_size);
    }
  }

  void attend_by_span(size_t most_spans) const {
    const auto partials = [&](size_t unit, size_t span) {
      const Piece& piece = piece_of(unit);
      const size_t rows_before = piece.first_row * op_.kv_heads + unit % op_.kv_heads * piece.rows;
      const size_t index = (rows_before * most_spans + (span - first_span(piece)) * piece.rows) * group_;
      return space_.shared_scratch() + index * partial_bytes(layout_);
    };
    // Each part prepares its queries anew, so it takes several spans while that leaves enough parts.
    const size_t parts = std::min(most_spans, divide_up(8 * space_.pool.threads(), units()));
    space_.pool.for_each(units() * parts, [&](size_t index, size_t thread) {
      const size_t unit = index / parts;
      const size_t first = first_span(piece_of(unit));
      const size_t spans = end_span(piece_of(unit)) - first;
      SpanTask task = begin(unit, thread);
      for (size_t span = spans * (index % parts) / parts; span < spans * (index % parts + 1) / parts;
           ++span) {
        task.partials = partials(unit, first + span);
        attend(task, unit, first + span);
      }
    });
    space_.pool.for_each(units(), [&](size_t unit, size_t thread) {
      conclude(unit, thread, [&](size_t span) { return partials(unit, span); });
    });
  }

  const Attention& op_;
  const Workspace& space_;
  const Kernels& kernels_;
  HeadLayout layout_;
  size_t window_;
  size_t group_;  // query heads for each key-value head
  std::span<const Piece> pieces_;
};

}  // namespace

Needs needs_of(const Attention& op, const Plan& /*plan*/, const Settings& settings) {
  const HeadLayout layout = head_layout(op.head_size, settings.key_bits, settings.value_bits);
  const size_t queries = piece_rows(op) * op.heads / op.kv_heads;
  return {kSplitBytes + 2 * settings.rows * sizeof(Piece),
          queries * (sizeof(Query) + 2 * partial_bytes(layout))};
}

void run(const Attention& op, Workspace& space) { AttentionStep(op, space).run(); }

}  // namespace hearth::cpu
