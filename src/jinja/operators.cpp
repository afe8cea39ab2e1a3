#include "jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "jinja/print.h"
#include "jinja/text.h"

namespace hearth::jinja {
namespace {

[[noreturn]] void fail_operands(Operator operation, const Value& left, const Value& right) {
  require_defined(left);
  require_defined(right);
  constexpr std::string_view kSigns[] = {"+", "-", "*", "/", "//", "%", "**", "==", "!=", "<"};
  fail("unsupported operand types for {}: '{}' and '{}'", kSigns[static_cast<size_t>(operation)],
       type_name(left), type_name(right));
}

Value real_arithmetic(Operator operation, double left, double right) {
  switch (operation) {
    case Operator::Add:
      return Value::floating(left + right);
    case Operator::Subtract:
      return Value::floating(left - right);
    case Operator::Multiply:
      return Value::floating(left * right);
    case Operator::Divide:
      return Value::floating(left / right);
    case Operator::FloorDivide:
      return Value::floating(std::floor(left / right));
    case Operator::Modulo: {
      const double rest = std::fmod(left, right);
      return Value::floating(rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest);
    }
    default:
      return Value::floating(std::pow(left, right));
  }
}

// Returns true on overflow, as the compiler's built-ins do.
bool power_overflows(int64_t base, int64_t exponent, int64_t* result) {
  for (*result = 1; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(*result, base, result)) return true;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
  }
  return false;
}

Value integer_arithmetic(Operator operation, int64_t left, int64_t right) {
  int64_t result = 0;
  bool overflow = false;
  if (operation == Operator::Add) {
    overflow = __builtin_add_overflow(left, right, &result);
  } else if (operation == Operator::Subtract) {
    overflow = __builtin_sub_overflow(left, right, &result);
  } else if (operation == Operator::Multiply) {
    overflow = __builtin_mul_overflow(left, right, &result);
  } else if (operation == Operator::Power) {
    overflow = power_overflows(left, right, &result);
  } else if (overflow = left == INT64_MIN && right == -1; !overflow) {
    const int64_t below = left % right != 0 && (left < 0) != (right < 0) ? 1 : 0;
    result = operation == Operator::Modulo ? left % right + below * right : left / right - below;
  }
  if (overflow) fail("an integer does not fit in 64 bits");
  return Value::number(result);
}

Value arithmetic(Operator operation, const Value& left, const Value& right) {
  const bool divides = operation >= Operator::Divide && operation <= Operator::Modulo;
  if (divides && !truthy(right)) fail("division by zero");
  const bool whole = left.is_integer() && right.is_integer() && operation != Operator::Divide &&
                     (operation != Operator::Power || right.integer >= 0);
  const Value result = whole ? integer_arithmetic(operation, left.integer, right.integer)
                             : real_arithmetic(operation, left.as_real(), right.as_real());
  return result.from_request(left.request || right.request);
}

Value add_strings(Heap& heap, const Value& left, const Value& right) {
  if (!left.markup && !right.markup) return concatenate(heap, {{left, right}});
  Value sum = concatenate(heap, {{escape_html(heap, left), escape_html(heap, right)}});
  sum.markup = true;
  return sum;
}

// The sum takes over the room after `left`, so a list that grows in a loop is not copied each time.
Value add_lists(Heap& heap, List& left, const List& right) {
  const Value sum = heap.share(left);
  left.spare = 0;
  for (const Value& item : right.view()) heap.append(*sum.list, item);
  return sum;
}

Value repeat(Heap& heap, const Value& value, int64_t times) {
  TextBuilder text(heap);
  const bool is_text = value.is(Kind::String);
  const Value items = is_text ? Value() : heap.list({}, value.list->flavor);
  for (; times > 0 && value.length() > 0; --times) {
    heap.charge(1);
    if (is_text) {
      text.add(value);
    } else {
      for (const Value& item : value.list->view()) heap.append(*items.list, item);
    }
  }
  return is_text ? text.take() : items;
}

bool contains(Heap& heap, const Value& container, const Value& item) {
  if (container.is(Kind::String)) {
    if (!item.is(Kind::String)) fail("'in <string>' needs a string on its left, not {}", type_name(item));
    heap.charge_bytes(container.size);
    return find_text(container.text(), item.text()) != std::string_view::npos;
  }
  if (container.is(Kind::Dict)) {
    heap.record(*container.dict, item);
    return heap.find(*container.dict, item) != nullptr;
  }
  const Value items = iterate(heap, container);
  for (size_t index = 0; index < items.length(); ++index) {
    if (equal(heap, items.item(index), item)) return true;
  }
  return false;
}

// The first position at which two sequences differ.
size_t mismatch(Heap& heap, const Value& left, const Value& right, size_t depth) {
  check_depth(depth);
  const size_t shared = std::min(left.length(), right.length());
  size_t at = 0;
  while (at < shared && equal(heap, left.item(at), right.item(at), depth + 1)) ++at;
  return at;
}

bool equal_dicts(Heap& heap, const Dict& left, const Dict& right, size_t depth) {
  check_depth(depth);
  if (left.size != right.size) return false;
  return std::all_of(left.entries, left.entries + left.size, [&](const Entry& entry) {
    const Value* other = heap.find(right, entry.key);
    return other != nullptr && equal(heap, entry.value, *other, depth + 1);
  });
}

Value loop_member(const Loop& loop, std::string_view name) {
  const size_t length = loop.items.length();
  if (name == "index0") return Value::count(loop.index);
  if (name == "first") return Value::boolean(loop.index == 0);
  if (name == "last") return Value::boolean(loop.index + 1 == length);
  if (name == "index") return Value::count(loop.index + 1);
  if (name == "length") return Value::count(length);
  if (name == "revindex") return Value::count(length - loop.index);
  if (name == "revindex0") return Value::count(length - loop.index - 1);
  if (name == "previtem" && loop.index > 0) return loop.items.item(loop.index - 1);
  if (name == "nextitem" && loop.index + 1 < length) return loop.items.item(loop.index + 1);
  if (name == "depth" || name == "depth0") return Value::number(name == "depth" ? 1 : 0);
  return Value::undefined(name);
}

// The positions that a slice visits in a sequence of `length` items.
Value slice_positions(int64_t length, const Value& start, const Value& stop, const Value& step) {
  for (const Value* bound : {&start, &stop, &step}) {
    if (!bound->is_absent() && !bound->is_integer()) fail("slice indices must be integers or none");
  }
  const int64_t stride = step.is_absent() ? 1 : step.integer;
  const int64_t lowest = stride < 0 ? -1 : 0;
  const int64_t highest = lowest + length;
  const auto position = [&](const Value& bound, int64_t fallback) {
    if (bound.is_absent()) return fallback;
    return std::clamp(bound.integer < 0 ? bound.integer + length : bound.integer, lowest, highest);
  };
  return make_range(position(start, stride < 0 ? highest : lowest),
                    position(stop, stride < 0 ? lowest : highest), stride);
}

}  // namespace

void require_defined(const Value& value) {
  if (value.defined()) return;
  if (value.size == 0) fail("a value is undefined");
  fail("'{:.80}' is undefined", value.text());
}

void check_depth(size_t depth) {
  // A request's JSON may be as deep as this limit, and it lies a few levels down in the variables.
  if (depth > limits::kJsonDepth + 8) fail("a value nests deeper than the limit of {}", limits::kJsonDepth);
}

bool is_tuple(const Value& value) {
  return value.is(Kind::List) && value.list->flavor == List::Flavor::Tuple;
}

Value truncate(double real) {
  if (std::isnan(real) || std::abs(real) >= 0x1p63) fail("{} does not fit in an integer of 64 bits", real);
  return Value::number(static_cast<int64_t>(real));
}

bool equal(Heap& heap, const Value& left, const Value& right, size_t depth) {
  heap.charge_bytes(left.size == right.size ? left.size : 0);
  if (left.is_number() && right.is_number()) {
    return left.is_integer() && right.is_integer() ? left.integer == right.integer
                                                   : left.as_real() == right.as_real();
  }
  if (left.kind != right.kind) return false;
  switch (left.kind) {
    case Kind::Undefined:
    case Kind::None:
      return true;
    case Kind::String:
      return left.text() == right.text();
    case Kind::List:
    case Kind::Range:
      return is_tuple(left) == is_tuple(right) && left.length() == right.length() &&
             mismatch(heap, left, right, depth) == left.length();
    case Kind::Dict:
      return left.dict == right.dict || equal_dicts(heap, *left.dict, *right.dict, depth);
    default:
      return left.integer == right.integer;  // the same object
  }
}

bool less(Heap& heap, const Value& left, const Value& right, size_t depth) {
  heap.charge_bytes(std::min(left.size, right.size));
  if (left.is_integer() && right.is_integer()) return left.integer < right.integer;
  if (left.is_number() && right.is_number()) return left.as_real() < right.as_real();
  if (left.is(Kind::String) && right.is(Kind::String)) return left.text() < right.text();
  if (!left.is(Kind::List) || !right.is(Kind::List)) fail_operands(Operator::Less, left, right);
  const size_t at = mismatch(heap, left, right, depth);
  if (at == left.length() || at == right.length()) return left.length() < right.length();
  return less(heap, left.item(at), right.item(at), depth + 1);
}

void sort_entries(Heap& heap, std::vector<Entry>& entries, bool reverse) {
  std::stable_sort(entries.begin(), entries.end(), [&](const Entry& left, const Entry& right) {
    return reverse ? less(heap, right.key, left.key) : less(heap, left.key, right.key);
  });
}

Value apply(Heap& heap, Operator operation, const Value& left, const Value& right) {
  const auto repeats = [](const Value& value) { return value.is(Kind::String) || value.is(Kind::List); };
  switch (operation) {
    case Operator::Equal:
    case Operator::NotEqual:
      return Value::boolean(equal(heap, left, right) == (operation == Operator::Equal));
    case Operator::In:
    case Operator::NotIn:
      return Value::boolean(contains(heap, right, left) == (operation == Operator::In));
    case Operator::Less:
    case Operator::LessOrEqual:
      return Value::boolean(less(heap, left, right) ||
                            (operation == Operator::LessOrEqual && equal(heap, left, right)));
    case Operator::Greater:
    case Operator::GreaterOrEqual:
      return apply(heap, operation == Operator::Greater ? Operator::Less : Operator::LessOrEqual, right,
                   left);
    case Operator::Add:
      if (left.is(Kind::String) && right.is(Kind::String)) return add_strings(heap, left, right);
      if (left.is(Kind::List) && right.is(Kind::List)) return add_lists(heap, *left.list, *right.list);
      break;
    case Operator::Multiply:
      if (repeats(left) && right.is_integer()) return repeat(heap, left, right.integer);
      if (repeats(right) && left.is_integer()) return repeat(heap, right, left.integer);
      break;
    case Operator::Modulo:
      if (left.is(Kind::String)) return format_percent(heap, left, right);
      break;
    default:
      break;
  }
  if (!left.is_number() || !right.is_number()) fail_operands(operation, left, right);
  return arithmetic(operation, left, right);
}

Value iterate(Heap& heap, const Value& value) {
  if (value.is_sequence()) return value;
  const Value items = heap.list();
  if (value.is(Kind::Dict)) {
    for (const Entry& entry : value.dict->view()) heap.append(*items.list, entry.key);
  } else if (value.is(Kind::String)) {
    for (size_t at = 0; at < value.size;) {
      const size_t begin = std::exchange(at, at + character_at(value.text(), at).size);
      heap.append(*items.list, value.substring(begin, at));
    }
  } else if (value.defined()) {
    fail("'{}' object is not iterable", type_name(value));
  }
  return items;
}

size_t length_of(Heap& heap, const Value& value) {
  if (value.is_sequence()) return value.length();
  if (value.is(Kind::Dict)) return value.dict->size;
  if (!value.defined()) return 0;
  if (!value.is(Kind::String)) fail("object of type '{}' has no length", type_name(value));
  heap.charge_bytes(value.size);
  return count_characters(value.text());
}

Value get_item(Heap& heap, const Value& object, const Value& key) {
  if (object.is(Kind::Dict) || object.is(Kind::Namespace)) {
    heap.record(*object.dict, key);
    if (const Value* member = heap.find(*object.dict, key)) return *member;
  } else if (object.is(Kind::Loop) && key.is(Kind::String)) {
    return loop_member(*object.loop, key.text());
  } else if (key.is_integer() && (object.is_sequence() || object.is(Kind::String))) {
    const auto length = static_cast<int64_t>(length_of(heap, object));
    const int64_t index = key.integer < 0 ? key.integer + length : key.integer;
    if (index < 0 || index >= length) return {};
    if (object.is_sequence()) return object.item(index);
    const size_t at = character_offset(object.text(), index);
    return object.substring(at, at + character_at(object.text(), at).size);
  }
  require_defined(object);
  return key.is(Kind::String) ? Value::undefined(key.text()) : Value();
}

Value get_slice(Heap& heap, const Value& object, const Value& start, const Value& stop, const Value& step) {
  require_defined(object);
  if (!object.is_sequence() && !object.is(Kind::String))
    fail("'{}' object cannot be sliced", type_name(object));
  const Value positions = slice_positions(static_cast<int64_t>(length_of(heap, object)), start, stop, step);
  const auto first = static_cast<size_t>(positions.integer);
  if (positions.step == 1 && object.is(Kind::String)) {
    const size_t begin = character_offset(object.text(), first);
    return object.substring(begin, begin + character_offset(object.text().substr(begin), positions.size));
  }
  const List::Flavor flavor = is_tuple(object) ? List::Flavor::Tuple : List::Flavor::List;
  if (positions.step == 1 && object.is(Kind::List)) {
    return heap.share({.items = object.list->items + first, .size = positions.size, .flavor = flavor});
  }
  const Value items = iterate(heap, object);
  const Value chosen = heap.list({}, flavor);
  for (size_t at = 0; at < positions.size; ++at)
    heap.append(*chosen.list, items.item(positions.item(at).integer));
  if (object.is_sequence()) return chosen;
  return positions.size == 0 ? Value::trusted("") : concatenate(heap, chosen.list->view());
}

Value make_range(int64_t start, int64_t stop, int64_t step) {
  if (step == 0) fail("a step must not be zero");
  for (const int64_t bound : {start, stop, step}) {
    if (bound < -INT32_MAX || bound > INT32_MAX) fail("{} is too large for a range", bound);
  }
  Value range = Value::of(Kind::Range);
  range.integer = start;
  range.step = step;
  range.size =
      static_cast<uint32_t>(std::max<int64_t>(0, (stop - start + step + (step > 0 ? -1 : 1)) / step));
  return range;
}

}  // namespace hearth::jinja
