#include "jinja/heap.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "jinja/operators.h"

namespace hearth::jinja {
namespace {

// AddressSanitizer sees an overrun only if each value has a block of its own.
#if defined(__SANITIZE_ADDRESS__) || defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
constexpr size_t kBlockBytes = 0;
#else
constexpr size_t kBlockBytes = size_t{32} << 10;
#endif
constexpr size_t kMostUnindexed = 16;
constexpr size_t kLongString = 256;

size_t hash_of(const Value& key) {
  if (key.is(Kind::String)) return std::hash<std::string_view>()(key.text());
  return key.is_number() ? std::hash<double>()(key.as_real()) : 0;
}

bool same_key(Heap& heap, const Value& left, const Value& right) {
  if (left.is(Kind::String) && right.is(Kind::String)) return left.text() == right.text();
  return equal(heap, left, right);
}

void copy_marked(const Value& string, char* bytes, char* marks) {
  std::copy_n(string.bytes, string.size, bytes);
  if (string.marks != nullptr) {
    std::copy_n(string.marks, string.size, marks);
  } else {
    std::fill_n(marks, string.size, string.request ? kRequestByte : kTemplateByte);
  }
}

bool has_spare(const Value& string, size_t bytes) {
  if (string.marks == nullptr) return false;
  const char* after = string.marks + string.size;
  for (size_t at = 0; at < bytes; ++at) {
    if (after[at] != kSpareByte) return false;
  }
  return true;
}

// A string of `size` bytes, all of them and `spare` more still to be written.
Value allocate_marked(Heap& heap, size_t size, size_t spare) {
  char* buffer = heap.allocate<char>(2 * (size + spare) + 1);
  Value string = Value::trusted({buffer, size});
  string.marks = buffer + size + spare;
  std::fill_n(string.marks + size, spare, kSpareByte);
  string.marks[size + spare] = kEndOfBuffer;
  return string;
}

}  // namespace

void Heap::fail_steps() const {
  throw Exhausted(fmt::format("the render takes more than the limit of {} steps", options_.most_steps));
}

void Heap::check_text_size(size_t bytes) const {
  if (bytes > options_.most_output) {
    fail("the render makes {} bytes of text; the limit is {}", bytes, options_.most_output);
  }
}

void* Heap::allocate_bytes(size_t count, size_t each) {
  if (count > options_.most_memory || allocated_ + count * each > options_.most_memory) {
    throw Exhausted(
        fmt::format("the render needs more than the limit of {} bytes of memory", options_.most_memory));
  }
  const size_t bytes = (count * each + 7) & ~size_t{7};
  allocated_ += bytes;
  if (bytes >= kBlockBytes / 4) {
    return blocks_.emplace_back(std::make_unique_for_overwrite<char[]>(count * each)).get();
  }
  if (bytes >= left_) {
    next_ = blocks_.emplace_back(std::make_unique_for_overwrite<char[]>(kBlockBytes)).get();
    left_ = kBlockBytes;
  }
  left_ -= bytes;
  return std::exchange(next_, next_ + bytes);
}

Value Heap::copy_text(std::string_view text, bool request) {
  check_text_size(text.size());
  char* bytes = allocate<char>(text.size());
  std::copy(text.begin(), text.end(), bytes);
  return Value::trusted({bytes, text.size()}).from_request(request);
}

Value Heap::list(std::span<const Value> items, List::Flavor flavor) {
  auto* copy = allocate<Value>(items.size());
  std::uninitialized_copy(items.begin(), items.end(), copy);
  return share({.items = copy, .size = items.size(), .flavor = flavor});
}

Value Heap::share(const List& list) {
  Value value = Value::of(Kind::List);
  value.list = make(list);
  return value;
}

void Heap::append(List& list, const Value& item) {
  if (list.spare == 0) {
    list.spare = list.size + 2;
    auto* items = allocate<Value>(list.size + list.spare);
    std::uninitialized_copy_n(list.items, list.size, items);
    list.items = items;
  }
  --list.spare;
  new (list.items + list.size++) Value(item);
}

Value Heap::dict(std::initializer_list<std::pair<std::string_view, Value>> members) {
  Value value = Value::of(Kind::Dict);
  value.dict = make(Dict{});
  for (const auto& [name, member] : members) set(*value.dict, Value::trusted(name), member);
  return value;
}

uint32_t& Heap::slot_of(const Dict& dict, const Value& key) {
  const size_t mask = 2 * dict.capacity - 1;
  for (size_t at = hash_of(key) & mask;; at = (at + 1) & mask) {
    uint32_t& slot = dict.index[at];
    if (slot == 0 || same_key(*this, dict.entries[slot - 1].key, key)) return slot;
  }
}

const Value* Heap::find(const Dict& dict, const Value& key) {
  charge_bytes(key.size);
  if (dict.index != nullptr) {
    const uint32_t slot = slot_of(dict, key);
    return slot == 0 ? nullptr : &dict.entries[slot - 1].value;
  }
  for (const Entry& entry : dict.view()) {
    if (same_key(*this, entry.key, key)) return &entry.value;
  }
  return nullptr;
}

void Heap::set(Dict& dict, const Value& key, const Value& value) {
  if (const Value* old = find(dict, key)) {
    *const_cast<Value*>(old) = value;
    return;
  }
  if (dict.size == dict.capacity) {
    dict.capacity = std::max<size_t>(4, 2 * dict.capacity);
    auto* entries = allocate<Entry>(dict.capacity);
    std::uninitialized_copy_n(dict.entries, dict.size, entries);
    dict.entries = entries;
    if (dict.capacity > kMostUnindexed) {
      dict.index = allocate<uint32_t>(2 * dict.capacity);
      std::fill_n(dict.index, 2 * dict.capacity, 0);
      for (uint32_t at = 0; at < dict.size; ++at) slot_of(dict, entries[at].key) = at + 1;
    }
  }
  new (dict.entries + dict.size) Entry{key, value};
  if (dict.index != nullptr) slot_of(dict, key) = static_cast<uint32_t>(dict.size + 1);
  ++dict.size;
}

void Heap::record_member(const Dict& dict, const Value& key) const {
  if (!dict.path.empty() && key.is(Kind::String)) {
    options_.usage->insert(fmt::format("{}.{}", dict.path, key.text()));
  }
}

void Heap::name_paths(const Value& value, const std::string& path) {
  if (value.is(Kind::List)) {
    for (const Value& item : value.list->view()) name_paths(item, path + "[]");
  } else if (value.is(Kind::Dict)) {
    value.dict->path = copy_text(path, false).text();
    for (const auto& [key, member] : value.dict->view()) {
      name_paths(member, fmt::format("{}.{}", path, key.text()));
    }
  }
}

void TextBuilder::add(const Value& string) {
  if (string.marks == nullptr) return add(string.text(), string.request);
  heap_.check_text_size(size() + string.size);
  text_.append(string.text());
  marks_.append(string.marks, string.size);
}

void TextBuilder::add(std::string_view text, bool request) {
  heap_.check_text_size(size() + text.size());
  text_.append(text);
  marks_.append(text.size(), request ? kRequestByte : kTemplateByte);
}

Value TextBuilder::take(size_t begin) {
  Value tail = Value::trusted(std::string_view(text_).substr(begin));
  tail.marks = marks_.data() + begin;
  const Value string = allocate_marked(heap_, tail.size, 0);
  copy_marked(tail, const_cast<char*>(string.bytes), string.marks);
  text_.resize(begin);
  marks_.resize(begin);
  return string;
}

MarkedText TextBuilder::take_marked() {
  MarkedText marked{std::move(text_), {}};
  for (size_t begin = marks_.find(kRequestByte); begin != std::string::npos;) {
    const size_t end = std::min(marks_.find(kTemplateByte, begin), marks_.size());
    marked.request.push_back({begin, end});
    begin = marks_.find(kRequestByte, end);
  }
  return marked;
}

Value concatenate(Heap& heap, std::span<const Value> strings) {
  size_t total = 0;
  for (const Value& string : strings) total += string.size;
  heap.check_text_size(total);

  Value joined = strings.front();
  if (has_spare(joined, total - joined.size)) {
    strings = strings.subspan(1);
  } else {
    joined = allocate_marked(heap, total, joined.size >= kLongString ? total / 2 : 0).substring(0, 0);
  }
  for (const Value& string : strings) {
    copy_marked(string, const_cast<char*>(joined.bytes) + joined.size, joined.marks + joined.size);
    joined.size += string.size;
  }
  joined.markup = false;
  return joined;
}

}  // namespace hearth::jinja
