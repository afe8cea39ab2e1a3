#pragma once

#include <ctime>
#include <functional>
#include <initializer_list>
#include <memory>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "base/marked_text.h"
#include "jinja/value.h"

namespace hearth::jinja {

// The variables and members that a render asked for, present or not, as "messages[].content".
using Usage = std::set<std::string, std::less<>>;

// The render ran into a limit on steps, output or memory.
class Exhausted : public Error {
 public:
  using Error::Error;
};

struct RenderOptions {
  std::optional<std::tm> now = {};  // for strftime_now; unset is the local time
  Usage* usage = nullptr;           // null records nothing
  size_t most_steps = limits::kTemplateSteps;
  size_t most_output = limits::kTemplateOutput;
  size_t most_memory = limits::kTemplateMemory;
};

// Owns the values of one render, and counts its memory and its steps against the limits.
class Heap {
 public:
  explicit Heap(const RenderOptions& options = {}) : options_(options) {}

  const RenderOptions& options() const { return options_; }

  void charge(size_t steps) {
    steps_ += steps;
    if (steps_ > options_.most_steps) fail_steps();
  }
  void charge_bytes(size_t bytes) { charge(1 + bytes / 16); }
  void check_text_size(size_t bytes) const;

  // Uninitialized room for `count` objects that need no destructor.
  template <class T>
  T* allocate(size_t count) {
    return static_cast<T*>(allocate_bytes(count, sizeof(T)));
  }
  template <class T>
  T* make(const T& object) {
    return new (allocate<T>(1)) T(object);
  }

  Value copy_text(std::string_view text, bool request);

  Value list(std::span<const Value> items = {}, List::Flavor flavor = List::Flavor::List);
  Value list(std::initializer_list<Value> items) { return list(std::span(items.begin(), items.size())); }
  Value share(const List& list);  // a list over items that are already here
  void append(List& list, const Value& item);

  Value dict(std::initializer_list<std::pair<std::string_view, Value>> members = {});
  void set(Dict& dict, const Value& key, const Value& value);
  const Value* find(const Dict& dict, const Value& key);

  // Notes that the template asked for a member of the variables.
  void record(const Dict& dict, const Value& key) {
    if (options_.usage != nullptr) record_member(dict, key);
  }
  // Gives every dict under `value` its path, which `record` needs.
  void name_paths(const Value& value, const std::string& path);

 private:
  [[noreturn]] void fail_steps() const;
  void* allocate_bytes(size_t count, size_t each);
  uint32_t& slot_of(const Dict& dict, const Value& key);
  void record_member(const Dict& dict, const Value& key) const;

  RenderOptions options_;
  std::vector<std::unique_ptr<char[]>> blocks_;
  char* next_ = nullptr;
  size_t left_ = 0;
  size_t allocated_ = 0;
  size_t steps_ = 0;
};

// A string under construction, with the origin of each byte.
class TextBuilder {
 public:
  explicit TextBuilder(Heap& heap) : heap_(heap) {}

  size_t size() const { return text_.size(); }
  void add(const Value& string);
  void add(std::string_view text, bool request = false);

  // Moves the bytes from `begin` on into the heap.
  Value take(size_t begin = 0);
  MarkedText take_marked();

 private:
  Heap& heap_;
  std::string text_;
  std::string marks_;
};

// Joins strings. Appending to the result again and again takes linear time.
Value concatenate(Heap& heap, std::span<const Value> strings);

}  // namespace hearth::jinja
