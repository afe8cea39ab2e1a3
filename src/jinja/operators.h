#pragma once

#include <cstdint>
#include <span>

#include "jinja/heap.h"

// Python's operators, with Jinja's rules for undefined values.
namespace hearth::jinja {

enum class Operator : uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  Equal,
  NotEqual,
  Less,
  LessOrEqual,
  Greater,
  GreaterOrEqual,
  In,
  NotIn,
};

void require_defined(const Value& value);
// Values can nest without end, or hold themselves.
void check_depth(size_t depth);
bool is_tuple(const Value& value);
Value truncate(double real);

bool equal(Heap& heap, const Value& left, const Value& right, size_t depth = 0);
bool less(Heap& heap, const Value& left, const Value& right, size_t depth = 0);
// By key, and stable.
void sort_entries(Heap& heap, std::vector<Entry>& entries, bool reverse);
Value apply(Heap& heap, Operator operation, const Value& left, const Value& right);

// What a loop over `value` would visit, as a list or a range.
Value iterate(Heap& heap, const Value& value);
size_t length_of(Heap& heap, const Value& value);

// `object[key]`, or undefined. Methods are not looked for.
Value get_item(Heap& heap, const Value& object, const Value& key);
// Each bound may be absent.
Value get_slice(Heap& heap, const Value& object, const Value& start, const Value& stop, const Value& step);
Value make_range(int64_t start, int64_t stop, int64_t step);

}  // namespace hearth::jinja
