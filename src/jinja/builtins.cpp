// Arguments, tests and global functions. Filters and methods have files of their own.
#include "jinja/builtins.h"

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "jinja/operators.h"
#include "jinja/print.h"
#include "jinja/template.h"
#include "jinja/text.h"

namespace hearth::jinja {
namespace {

template <Kind... kKinds>
Value is_kind(const Call& call) {
  return Value::boolean((call.self().is(kKinds) || ...));
}

template <Operator kOperation>
Value compares(const Call& call) {
  return apply(call.heap, kOperation, call.self(), call.argument(1));
}

template <bool kTruth>
Value is_boolean(const Call& call) {
  return Value::boolean(call.self().is(Kind::Bool) && truthy(call.self()) == kTruth);
}

template <Case kWanted, Case kOther>
Value is_case(const Call& call) {
  const Value string = call.self_as_string();
  return Value::boolean(change_case(call.heap, string, kWanted).text() == string.text() &&
                        change_case(call.heap, string, kOther).text() != string.text());
}

Value leaves(const Call& call, const Value& divisor, int64_t rest) {
  return Value::boolean(
      equal(call.heap, apply(call.heap, Operator::Modulo, call.self(), divisor), Value::number(rest)));
}

Value is_same(const Call& call) {
  const Value other = call.argument(1);
  if (call.self().kind != other.kind) return Value::boolean(false);
  return Value::boolean(other.kind <= Kind::String ? equal(call.heap, call.self(), other)
                                                   : call.self().integer == other.integer);
}

constexpr Builtin kTests[] = {
    {"defined", [](const Call& call) { return Value::boolean(call.self().defined()); }},
    {"undefined", is_kind<Kind::Undefined>},
    {"none", is_kind<Kind::None>},
    {"boolean", is_kind<Kind::Bool>},
    {"integer", is_kind<Kind::Int>},
    {"float", is_kind<Kind::Float>},
    {"number", is_kind<Kind::Bool, Kind::Int, Kind::Float>},
    {"string", is_kind<Kind::String>},
    {"mapping", is_kind<Kind::Dict>},
    {"sequence", is_kind<Kind::Undefined, Kind::String, Kind::List, Kind::Range, Kind::Dict>},
    {"iterable", is_kind<Kind::Undefined, Kind::String, Kind::List, Kind::Range, Kind::Dict, Kind::Loop>},
    {"callable", is_kind<Kind::Undefined, Kind::Macro, Kind::Function>},
    {"true", is_boolean<true>},
    {"false", is_boolean<false>},
    {"lower", is_case<Case::Lower, Case::Upper>},
    {"upper", is_case<Case::Upper, Case::Lower>},
    {"escaped", [](const Call& call) { return Value::boolean(call.self().markup); }},
    {"odd", [](const Call& call) { return leaves(call, Value::number(2), 1); }},
    {"even", [](const Call& call) { return leaves(call, Value::number(2), 0); }},
    {"divisibleby", [](const Call& call) { return leaves(call, call.argument(1, "num"), 0); }},
    {"sameas", is_same},
    {"in", compares<Operator::In>},
    {"==", compares<Operator::Equal>},
    {"eq", compares<Operator::Equal>},
    {"equalto", compares<Operator::Equal>},
    {"!=", compares<Operator::NotEqual>},
    {"ne", compares<Operator::NotEqual>},
    {"<", compares<Operator::Less>},
    {"lt", compares<Operator::Less>},
    {"lessthan", compares<Operator::Less>},
    {"<=", compares<Operator::LessOrEqual>},
    {"le", compares<Operator::LessOrEqual>},
    {">", compares<Operator::Greater>},
    {"gt", compares<Operator::Greater>},
    {"greaterthan", compares<Operator::Greater>},
    {">=", compares<Operator::GreaterOrEqual>},
    {"ge", compares<Operator::GreaterOrEqual>},
};

template <Kind kKind>
Value make_mapping(const Call& call) {
  Value mapping = call.heap.dict();
  mapping.kind = kKind;
  const Value source = call.argument(0);
  const Value pairs = source.is(Kind::Dict) ? pairs_of(call.heap, *source.dict) : iterate(call.heap, source);
  for (size_t index = 0; index < pairs.length(); ++index) {
    const Value pair = pairs.item(index);
    if (!pair.is_sequence() || pair.length() != 2) fail("a dict is made from pairs of a key and a value");
    call.heap.set(*mapping.dict, pair.item(0), pair.item(1));
  }
  for (const auto& [key, value] : call.named.view()) call.heap.set(*mapping.dict, key, value);
  return mapping;
}

Value range(const Call& call) {
  for (const Value& bound : call.positional) require_defined(bound);
  if (call.positional.size() < 2) return make_range(0, call.integer(0, {}, 0), 1);
  return make_range(call.integer(0, {}, 0), call.integer(1, {}, 0), call.integer(2, {}, 1));
}

Value strftime_now(const Call& call) {
  std::tm now{};
  if (const auto& fixed = call.heap.options().now) {
    now = *fixed;
  } else {
    const std::time_t seconds = std::time(nullptr);
    localtime_r(&seconds, &now);
  }
  const Value pattern = call.string(0, "format");
  char text[512];
  const size_t size = std::strftime(text, sizeof text, std::string(pattern.text()).c_str(), &now);
  if (size == 0 && pattern.size > 0) fail("strftime_now makes nothing, or over {} bytes", sizeof text);
  return call.heap.copy_text({text, size}, pattern.request || pattern.marks != nullptr);
}

Value raise_exception(const Call& call) {
  throw Refusal(std::string(to_string(call.heap, call.argument(0, "message")).text()));
}

constexpr Builtin kFunctions[] = {
    {"namespace", make_mapping<Kind::Namespace>},
    {"dict", make_mapping<Kind::Dict>},
    {"range", range},
    {"strftime_now", strftime_now},
    {"raise_exception", raise_exception},
};

}  // namespace

Value Call::argument(size_t position, std::string_view name) const {
  if (position < positional.size()) return positional[position];
  const Value* value = heap.find(named, Value::trusted(name));
  return value != nullptr ? *value : Value();
}

Value Call::string(size_t position, std::string_view name) const {
  const Value value = argument(position, name);
  if (!value.is(Kind::String)) fail("expected a string as an argument, not {}", type_name(value));
  return value;
}

int64_t Call::integer(size_t position, std::string_view name, int64_t fallback) const {
  const Value value = argument(position, name);
  if (value.is_absent()) return fallback;
  if (!value.is_integer()) fail("expected an integer as an argument, not {}", type_name(value));
  return value.integer;
}

Value Call::self_as_string() const { return to_string(heap, self()); }

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  const auto found =
      std::find_if(table.begin(), table.end(), [&](const Builtin& row) { return row.name == name; });
  return found == table.end() ? nullptr : &*found;
}

const Builtin* find_test(std::string_view name) { return find_builtin(kTests, name); }
const Builtin* find_function(std::string_view name) { return find_builtin(kFunctions, name); }

Value invoke(const Builtin& builtin, const Call& call) {
  for (const Value& value : call.positional) call.heap.charge_bytes(value.is(Kind::String) ? value.size : 0);
  for (const Entry& entry : call.named.view()) call.heap.charge_bytes(entry.value.size);
  return builtin.run(call);
}

Value pairs_of(Heap& heap, const Dict& dict) {
  const Value pairs = heap.list();
  for (const auto& [key, value] : dict.view()) {
    heap.record(dict, key);
    heap.append(*pairs.list, heap.list({{key, value}}, List::Flavor::Tuple));
  }
  return pairs;
}

Value join(Heap& heap, const Value& items, const Value& separator) {
  TextBuilder text(heap);
  heap.charge(items.length());
  for (size_t index = 0; index < items.length(); ++index) {
    if (index > 0) text.add(separator);
    text.add(to_string(heap, items.item(index)));
  }
  return text.take();
}

}  // namespace hearth::jinja
