#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace hearth::jinja {

struct List;
struct Dict;
struct Closure;
struct Loop;
struct Callable;

enum class Kind : uint8_t {
  Undefined,
  None,
  Bool,
  Int,
  Float,
  String,
  List,
  Range,
  Dict,
  Namespace,
  Loop,
  Macro,
  Function,
};

// A Python value, as a handle into the Heap of one render. Copying it is free, and nothing is ever released.
struct Value {
  Kind kind = Kind::Undefined;
  bool request = false;  // it came from a request; for a string with `marks`, those decide instead
  bool markup = false;   // a string that went through `safe`
  uint32_t size = 0;     // bytes of a string or of an undefined value's name; items of a range
  union {
    int64_t integer = 0;  // of a Bool too; the start of a range
    double real;
    const char* bytes;
    List* list;
    Dict* dict;  // of a Namespace too
    Loop* loop;
    const Closure* closure;
    const Callable* callable;
  };
  union {
    char* marks = nullptr;  // null, or a Mark for each byte of a string, and at least one more
    int64_t step;           // of a range
  };

  static Value undefined(std::string_view name) { return named(Kind::Undefined, name); }
  static Value none() { return of(Kind::None); }
  static Value boolean(bool truth) { return whole(Kind::Bool, truth ? 1 : 0); }
  static Value number(int64_t integer) { return whole(Kind::Int, integer); }
  static Value count(size_t count) { return number(static_cast<int64_t>(count)); }
  static Value floating(double real) {
    Value value = of(Kind::Float);
    value.real = real;
    return value;
  }
  // Neither copies `text`, which must outlive the render.
  static Value trusted(std::string_view text) { return named(Kind::String, text); }
  static Value untrusted(std::string_view text) { return trusted(text).from_request(true); }
  static Value of(Kind kind) {
    Value value;
    value.kind = kind;
    return value;
  }

  Value from_request(bool is_request) const {
    Value value = *this;
    value.request = is_request;
    return value;
  }

  bool is(Kind other) const { return kind == other; }
  bool defined() const { return kind != Kind::Undefined; }
  bool is_absent() const { return kind <= Kind::None; }
  bool is_integer() const { return kind == Kind::Bool || kind == Kind::Int; }
  bool is_number() const { return is_integer() || kind == Kind::Float; }
  bool is_sequence() const { return kind == Kind::List || kind == Kind::Range; }
  double as_real() const { return kind == Kind::Float ? real : static_cast<double>(integer); }

  std::string_view text() const { return {bytes, size}; }
  bool is_request_at(size_t at) const;
  Value substring(size_t begin, size_t end) const {
    Value part = *this;
    part.bytes += begin;
    part.size = static_cast<uint32_t>(end - begin);
    if (marks != nullptr) part.marks += begin;
    return part;
  }

  // Of a sequence.
  size_t length() const;
  Value item(size_t index) const;

 private:
  static Value whole(Kind kind, int64_t integer) {
    Value value = of(kind);
    value.integer = integer;
    return value;
  }
  static Value named(Kind kind, std::string_view text) {
    Value value = of(kind);
    value.bytes = text.data();
    value.size = static_cast<uint32_t>(text.size());
    return value;
  }
};

// Spare bytes follow a long string, so that appending to it does not copy it.
enum Mark : char { kTemplateByte, kRequestByte, kSpareByte, kEndOfBuffer };

struct List {
  enum class Flavor : uint8_t { List, Tuple, Generator };

  Value* items = nullptr;  // may be shared with other lists, so an item is never overwritten
  size_t size = 0;
  size_t spare = 0;  // room after the items that only this list may fill
  Flavor flavor = Flavor::List;

  std::span<const Value> view() const { return {items, size}; }
};

struct Entry {
  Value key;
  Value value;
};

struct Dict {
  Entry* entries = nullptr;  // in order of insertion
  size_t size = 0;
  size_t capacity = 0;
  uint32_t* index = nullptr;   // for large ones: 2 * capacity hash slots, each 0 or an entry's position + 1
  std::string_view path = {};  // where it lies in the variables, if usage is being recorded

  std::span<const Entry> view() const { return {entries, size}; }
};

// The `loop` variable.
struct Loop {
  Value items;
  size_t index = 0;
};

inline bool Value::is_request_at(size_t at) const {
  return marks != nullptr ? marks[at] == kRequestByte : request;
}

inline size_t Value::length() const { return kind == Kind::List ? list->size : size; }

inline Value Value::item(size_t index) const {
  return kind == Kind::List ? list->items[index] : number(integer + step * static_cast<int64_t>(index));
}

inline bool truthy(const Value& value) {
  switch (value.kind) {
    case Kind::Undefined:
    case Kind::None:
      return false;
    case Kind::Bool:
    case Kind::Int:
      return value.integer != 0;
    case Kind::Float:
      return value.real != 0;
    case Kind::String:
    case Kind::Range:
      return value.size != 0;
    case Kind::List:
      return value.list->size != 0 || value.list->flavor == List::Flavor::Generator;
    case Kind::Dict:
      return value.dict->size != 0;
    default:
      return true;
  }
}

}  // namespace hearth::jinja
