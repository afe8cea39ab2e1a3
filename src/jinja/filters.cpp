// Jinja's filters, with `tojson` as Hugging Face transformers defines it.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "jinja/builtins.h"
#include "jinja/json_values.h"
#include "jinja/operators.h"
#include "jinja/print.h"
#include "jinja/text.h"

namespace hearth::jinja {
namespace {

// Follows a path such as "function.name". An absent path gives the item itself.
Value attribute_of(Heap& heap, Value item, const Value& path) {
  if (path.is_absent()) return item;
  if (!path.is(Kind::String)) return get_item(heap, item, path);
  for (size_t begin = 0; begin <= path.size;) {
    const size_t end = std::min<size_t>(path.text().find('.', begin), path.size);
    int64_t index = 0;
    const bool numeric =
        end > begin && std::from_chars(path.bytes + begin, path.bytes + end, index).ptr == path.bytes + end;
    item = get_item(heap, item, numeric ? Value::number(index) : path.substring(begin, end));
    begin = end + 1;
  }
  return item;
}

template <class Visit>
void for_each_item(const Call& call, Visit visit) {
  const Value items = iterate(call.heap, call.self());
  call.heap.charge(items.length());
  for (size_t index = 0; index < items.length(); ++index) visit(items.item(index));
}

Value attributes_of(const Call& call, const Value& path) {
  const Value result = call.heap.list();
  for_each_item(
      call, [&](const Value& item) { call.heap.append(*result.list, attribute_of(call.heap, item, path)); });
  return result;
}

Value generator(const Call& call) { return call.heap.list({}, List::Flavor::Generator); }

// Runs the filter or test that argument `position` names on `value`, with the arguments after it.
Value run_named(const Call& call, const Builtin* (*find)(std::string_view), size_t position,
                const Value& value) {
  const std::string_view name = call.string(position).text();
  const Builtin* builtin = find(name);
  if (builtin == nullptr || name == "map") fail("no filter or test named '{:.80}' can be used here", name);
  std::vector<Value> arguments(call.positional.begin() + position, call.positional.end());
  arguments[0] = value;
  return invoke(*builtin, {call.heap, arguments, call.named});
}

Value map(const Call& call) {
  const Value result = generator(call);
  if (!truthy(call.self())) return result;
  const bool by_filter = call.positional.size() > 1;
  const Value fallback = call.argument(SIZE_MAX, "default");
  for_each_item(call, [&](const Value& item) {
    const Value mapped = by_filter ? run_named(call, find_filter, 1, item)
                                   : attribute_of(call.heap, item, call.argument(1, "attribute"));
    call.heap.append(*result.list, mapped.defined() || fallback.is_absent() ? mapped : fallback);
  });
  return result;
}

template <bool kKeep, bool kByAttribute>
Value select(const Call& call) {
  const Value result = generator(call);
  if (!truthy(call.self())) return result;
  constexpr size_t kTest = kByAttribute ? 2 : 1;
  for_each_item(call, [&](const Value& item) {
    Value tested = kByAttribute ? attribute_of(call.heap, item, call.argument(1)) : item;
    if (call.positional.size() > kTest) tested = run_named(call, find_test, kTest, tested);
    if (truthy(tested) == kKeep) call.heap.append(*result.list, item);
  });
  return result;
}

// Each item as an entry's value, under the key by which it is compared.
std::vector<Entry> keyed_items(const Call& call, size_t case_position, const Value& path) {
  const bool case_sensitive = call.flag(case_position, "case_sensitive");
  const Value items = attributes_of(call, {});
  std::vector<Entry> entries;
  for (const Value& item : items.list->view()) {
    const Value key = attribute_of(call.heap, item, path);
    entries.push_back(
        {key.is(Kind::String) && !case_sensitive ? change_case(call.heap, key, Case::Lower) : key, item});
  }
  return entries;
}

Value sorted(Heap& heap, std::vector<Entry> entries, bool reverse) {
  sort_entries(heap, entries, reverse);
  const Value result = heap.list();
  for (const Entry& entry : entries) heap.append(*result.list, entry.value);
  return result;
}

Value sort(const Call& call) {
  return sorted(call.heap, keyed_items(call, 2, call.argument(3, "attribute")), call.flag(1, "reverse"));
}

Value items(const Call& call) {
  if (!call.self().defined()) return generator(call);
  if (!call.self().is(Kind::Dict))
    fail("can only get item pairs from a mapping, not {}", type_name(call.self()));
  return pairs_of(call.heap, *call.self().dict);
}

Value dictsort(const Call& call) {
  require_defined(call.self());
  const bool by_value = equal(call.heap, call.argument(2, "by"), Value::trusted("value"));
  const Value arguments[] = {items(call), call.argument(1, "case_sensitive")};
  return sorted(call.heap,
                keyed_items({call.heap, arguments, call.named}, 1, Value::number(by_value ? 1 : 0)),
                call.flag(3, "reverse"));
}

Value unique(const Call& call) {
  const Value result = generator(call);
  const Value seen = call.heap.dict();
  for (const auto& [key, item] : keyed_items(call, 1, call.argument(2, "attribute"))) {
    if (call.heap.find(*seen.dict, key) == nullptr) call.heap.append(*result.list, item);
    call.heap.set(*seen.dict, key, item);
  }
  return result;
}

template <bool kLargest>
Value extreme(const Call& call) {
  const Value order = sorted(call.heap, keyed_items(call, 1, call.argument(2, "attribute")), kLargest);
  return get_item(call.heap, order, Value::number(0));
}

Value sum(const Call& call) {
  Value total = call.argument(2, "start");
  if (!total.defined()) total = Value::number(0);
  const Value terms = attributes_of(call, call.argument(1, "attribute"));
  for (const Value& term : terms.list->view()) total = apply(call.heap, Operator::Add, total, term);
  return total;
}

Value reverse(const Call& call) {
  const Value whole = call.self().is(Kind::String) ? call.self() : iterate(call.heap, call.self());
  return get_slice(call.heap, whole, {}, {}, Value::number(-1));
}

template <int64_t kIndex>
Value end_item(const Call& call) {
  const Value whole = call.self().is(Kind::String) ? call.self() : iterate(call.heap, call.self());
  return get_item(call.heap, whole, Value::number(kIndex));
}

Value with_default(const Call& call) {
  if (call.self().defined() && (truthy(call.self()) || !call.flag(2, "boolean"))) return call.self();
  const Value fallback = call.argument(1, "default_value");
  return fallback.defined() || call.positional.size() > 1 ? fallback : Value::trusted("");
}

// An indent is a string, or a number of spaces.
Value indentation(Heap& heap, const Value& width) {
  return width.is(Kind::String)
             ? width
             : to_string(heap, apply(heap, Operator::Multiply, Value::trusted(" "), width));
}

Value tojson(const Call& call) {
  JsonStyle style{.ascii = call.flag(1, "ensure_ascii"), .sort_keys = call.flag(4, "sort_keys")};
  if (const Value indent = call.argument(2, "indent"); !indent.is_absent()) {
    style.indent = indentation(call.heap, indent);
    style.comma = Value::trusted(",");
  }
  if (const Value separators = call.argument(3, "separators"); !separators.is_absent()) {
    if (!separators.is_sequence() || separators.length() != 2) fail("separators must be a pair of strings");
    style.comma = to_string(call.heap, separators.item(0));
    style.colon = to_string(call.heap, separators.item(1));
  }
  return to_json(call.heap, call.self(), style);
}

Value indent(const Call& call) {
  const Value width = call.argument(1, "width");
  const Value margin = indentation(call.heap, width.defined() ? width : Value::number(4));
  const Value lines =
      split_lines(call.heap, concatenate(call.heap, {{call.string(0), Value::trusted("\n")}}), false);
  TextBuilder text(call.heap);
  for (size_t index = 0; index < lines.length(); ++index) {
    const Value line = lines.item(index);
    if (index > 0) text.add("\n");
    if (index == 0 ? call.flag(2, "first") : line.size > 0 || call.flag(3, "blank")) text.add(margin);
    text.add(line);
  }
  return text.take();
}

Value truncate_text(const Call& call) {
  const int64_t length = std::clamp<int64_t>(call.integer(1, "length", 255), 0, INT32_MAX);
  const Value end = call.argument(3, "end").defined() ? call.string(3, "end") : Value::trusted("...");
  const auto excess = static_cast<int64_t>(length_of(call.heap, call.string(0))) - length;
  if (excess <= call.integer(4, "leeway", 5)) return call.self();
  const Value stop = Value::number(length - static_cast<int64_t>(length_of(call.heap, end)));
  Value kept = get_slice(call.heap, call.self(), {}, stop, {});
  if (!call.flag(2, "killwords")) kept = split(call.heap, kept, Value::trusted(" "), 1, Side::Right).item(0);
  return concatenate(call.heap, {{kept, end}});
}

template <class Number>
bool parse_number(const Value& string, Number& number) {
  std::string_view text = strip(string, Side::Both).text();
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

template <bool kWhole>
Value to_number(const Call& call) {
  const Value& value = call.self();
  require_defined(value);
  if (kWhole && value.is_integer()) return Value::number(value.integer).from_request(value.request);
  const bool is_text = value.is(Kind::String);
  const bool request = value.request || (is_text && value.marks != nullptr);
  if (int64_t whole = 0; kWhole && is_text && parse_number(value, whole)) {
    return Value::number(whole).from_request(request);
  }
  if (double real = value.as_real(); value.is_number() || (is_text && parse_number(value, real))) {
    return (kWhole ? truncate(real) : Value::floating(real)).from_request(request);
  }
  const Value fallback = call.argument(1, "default");
  return fallback.defined() ? fallback : kWhole ? Value::number(0) : Value::floating(0);
}

Value round(const Call& call) {
  if (!call.self().is_number()) fail("cannot round a {}", type_name(call.self()));
  const int64_t digits = std::clamp<int64_t>(call.integer(1, "precision", 0), -300, 300);
  const std::string_view method = to_string(call.heap, call.argument(2, "method")).text();
  const bool common = method != "ceil" && method != "floor";
  if (common && call.self().is_integer() && digits >= 0) return call.self();
  double real = call.self().as_real();
  if (common && digits >= 0) {
    parse_number(Value::trusted(fmt::format("{:.{}f}", real, digits)), real);
  } else {
    const double scale = std::pow(10.0, static_cast<double>(digits));
    real *= scale;
    real = (common ? std::nearbyint(real) : method == "ceil" ? std::ceil(real) : std::floor(real)) / scale;
  }
  return Value::floating(real).from_request(call.self().request);
}

Value absolute(const Call& call) {
  const bool negative = less(call.heap, call.self(), Value::number(0));
  return apply(call.heap, Operator::Multiply, call.self(), Value::number(negative ? -1 : 1));
}

template <Case kWanted>
Value case_filter(const Call& call) {
  return change_case(call.heap, call.self_as_string(), kWanted);
}

Value safe(const Call& call) {
  Value string = call.self_as_string();
  string.markup = true;
  return string;
}

Value format(const Call& call) {
  Value values = call.heap.list(call.positional.subspan(1), List::Flavor::Tuple);
  if (call.named.size > 0) values = find_function("dict")->run({call.heap, {}, call.named});
  return format_percent(call.heap, call.self_as_string(), values);
}

Value replace_filter(const Call& call) {
  return replace(call.heap, call.self_as_string(), to_string(call.heap, call.argument(1, "old")),
                 to_string(call.heap, call.argument(2, "new")), call.integer(3, "count", -1));
}

Value join_filter(const Call& call) {
  return join(call.heap, attributes_of(call, call.argument(2, "attribute")),
              to_string(call.heap, call.argument(1, "d")));
}

Value length(const Call& call) { return Value::count(length_of(call.heap, call.self())); }
Value escape(const Call& call) { return escape_html(call.heap, call.self_as_string()); }
Value from_json(const Call& call) {
  return parse_value(call.heap, call.string(0).text(), "the input of from_json");
}

constexpr Builtin kFilters[] = {
    {"abs", absolute},
    {"capitalize", case_filter<Case::Capital>},
    {"count", length},
    {"d", with_default},
    {"default", with_default},
    {"dictsort", dictsort},
    {"e", escape},
    {"escape", escape},
    {"first", end_item<0>},
    {"float", to_number<false>},
    {"format", format},
    {"from_json", from_json},
    {"fromjson", from_json},
    {"indent", indent},
    {"int", to_number<true>},
    {"items", items},
    {"join", join_filter},
    {"last", end_item<-1>},
    {"length", length},
    {"list", [](const Call& call) { return attributes_of(call, {}); }},
    {"lower", case_filter<Case::Lower>},
    {"map", map},
    {"max", extreme<true>},
    {"min", extreme<false>},
    {"reject", select<false, false>},
    {"rejectattr", select<false, true>},
    {"replace", replace_filter},
    {"reverse", reverse},
    {"round", round},
    {"safe", safe},
    {"select", select<true, false>},
    {"selectattr", select<true, true>},
    {"sort", sort},
    {"string", [](const Call& call) { return call.self_as_string(); }},
    {"sum", sum},
    {"title", case_filter<Case::Words>},
    {"tojson", tojson},
    {"trim",
     [](const Call& call) { return strip(call.self_as_string(), Side::Both, call.argument(1, "chars")); }},
    {"truncate", truncate_text},
    {"unique", unique},
    {"upper", case_filter<Case::Upper>},
};

}  // namespace

const Builtin* find_filter(std::string_view name) { return find_builtin(kFilters, name); }

}  // namespace hearth::jinja
