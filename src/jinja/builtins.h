#pragma once

#include <span>
#include <string_view>

#include "jinja/heap.h"

namespace hearth::jinja {

// One call of a filter, test, method or function. The filtered value or the method's object comes first.
struct Call {
  Heap& heap;
  std::span<const Value> positional;
  const Dict& named;

  const Value& self() const { return positional[0]; }
  // An argument that may be given either way; undefined if it is not.
  Value argument(size_t position, std::string_view name = {}) const;
  Value string(size_t position, std::string_view name = {}) const;
  int64_t integer(size_t position, std::string_view name, int64_t fallback) const;
  bool flag(size_t position, std::string_view name) const { return truthy(argument(position, name)); }
  Value self_as_string() const;
};

struct Builtin {
  std::string_view name;
  Value (*run)(const Call&);
};

// A function, or a method with its object.
struct Callable {
  const Builtin* builtin;
  Value self;
};

// Each returns null for an unknown name.
const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name);
const Builtin* find_filter(std::string_view name);
const Builtin* find_test(std::string_view name);
const Builtin* find_function(std::string_view name);
const Builtin* find_method(Kind kind, std::string_view name);

// Charges for a pass over each string argument, and runs the builtin.
Value invoke(const Builtin& builtin, const Call& call);

// A dict's members as a list of pairs.
Value pairs_of(Heap& heap, const Dict& dict);
Value join(Heap& heap, const Value& items, const Value& separator);

}  // namespace hearth::jinja
