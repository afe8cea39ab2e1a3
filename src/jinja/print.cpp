#include "jinja/print.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "jinja/operators.h"
#include "jinja/text.h"

namespace hearth::jinja {
namespace {

// fmt switches to an exponent at the same sizes as Python does, but leaves out ".0".
std::string spell_real(double real, bool json) {
  if (std::isnan(real)) return json ? "NaN" : "nan";
  if (std::isinf(real) && json) return real < 0 ? "-Infinity" : "Infinity";
  std::string text = fmt::to_string(real);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

bool is_printable(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category != UTF8PROC_CATEGORY_CN && (category < UTF8PROC_CATEGORY_ZS || code == ' ');
}

// Writes either JSON or, without a style, Python's repr.
class Printer {
 public:
  Printer(Heap& heap, const JsonStyle* json) : heap_(heap), json_(json), style_(json ? *json : JsonStyle{}) {}

  Value print(const Value& value) {
    write(value, 0);
    return out_.take();
  }

 private:
  void write(const Value& value, size_t depth) {
    check_depth(depth);
    heap_.charge(1);
    const bool json = json_ != nullptr;
    switch (value.kind) {
      case Kind::None:
        return out_.add(json ? "null" : "None", value.request);
      case Kind::Bool:
        if (json) return out_.add(truthy(value) ? "true" : "false", value.request);
        return out_.add(truthy(value) ? "True" : "False", value.request);
      case Kind::Int:
        return out_.add(fmt::to_string(value.integer), value.request);
      case Kind::Float:
        return out_.add(spell_real(value.real, json), value.request);
      case Kind::String:
        if (json || !value.markup) return write_string(value);
        out_.add("Markup(");
        write_string(value);
        return out_.add(")");
      case Kind::List:
      case Kind::Range:
        return write_list(value, depth);
      case Kind::Dict:
        return write_dict(value, depth);
      default:
        if (json) fail("a value of type {} is not JSON serializable", type_name(value));
        return out_.add(value.defined() ? fmt::format("<{}>", type_name(value)) : "Undefined");
    }
  }

  // Empty if the character stands for itself.
  std::string escape(int32_t code, char quote) const {
    if (code == quote || code == '\\') return {'\\', static_cast<char>(code)};
    if (code == '\n') return "\\n";
    if (code == '\r') return "\\r";
    if (code == '\t') return "\\t";
    if (json_ == nullptr) {
      if (is_printable(code)) return {};
      if (code < 0x100) return fmt::format("\\x{:02x}", code);
      return code < 0x10000 ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
    }
    if (code == '\b') return "\\b";
    if (code == '\f') return "\\f";
    if (code >= ' ' && (code < 0x7F || !style_.ascii)) return {};
    if (code < 0x10000) return fmt::format("\\u{:04x}", code);
    return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
  }

  void write_string(const Value& string) {
    const std::string_view text = string.text();
    const auto has = [&](char byte) { return text.find(byte) != std::string_view::npos; };
    const char quote = json_ != nullptr || (has('\'') && !has('"')) ? '"' : '\'';
    out_.add({&quote, 1}, string.request);
    size_t done = 0;
    for (size_t at = 0; at < text.size();) {
      if (text[at] >= ' ' && text[at] <= '~' && text[at] != quote && text[at] != '\\') {
        ++at;
        continue;
      }
      const auto [code, size] = character_at(text, at);
      if (const std::string escaped = escape(code, quote); !escaped.empty()) {
        out_.add(string.substring(done, at));
        out_.add(escaped, string.is_request_at(at));
        done = at + size;
      }
      at += size;
    }
    out_.add(string.substring(done, text.size()));
    out_.add({&quote, 1}, string.request);
  }

  void break_line(size_t depth) {
    if (!style_.indent) return;
    out_.add("\n");
    for (size_t level = 0; level < depth; ++level) out_.add(*style_.indent);
  }

  void start_item(size_t index, size_t depth) {
    if (index > 0) out_.add(style_.comma);
    break_line(depth + 1);
  }

  void write_list(const Value& list, size_t depth) {
    const bool tuple = json_ == nullptr && is_tuple(list);
    out_.add(tuple ? "(" : "[", list.request);
    for (size_t index = 0; index < list.length(); ++index) {
      start_item(index, depth);
      write(list.item(index), depth + 1);
    }
    if (list.length() > 0) break_line(depth);
    if (tuple && list.length() == 1) out_.add(",");
    out_.add(tuple ? ")" : "]", list.request);
  }

  void write_dict(const Value& dict, size_t depth) {
    std::span<const Entry> entries = dict.dict->view();
    std::vector<Entry> sorted;
    if (style_.sort_keys) {
      sorted.assign(entries.begin(), entries.end());
      sort_entries(heap_, sorted, false);
      entries = sorted;
    }
    out_.add("{", dict.request);
    for (size_t index = 0; const auto& [key, member] : entries) {
      heap_.record(*dict.dict, key);
      start_item(index++, depth);
      const bool needs_quotes = json_ != nullptr && !key.is(Kind::String);
      if (needs_quotes) out_.add("\"");
      write(key, depth + 1);
      if (needs_quotes) out_.add("\"");
      out_.add(style_.colon);
      write(member, depth + 1);
    }
    if (!entries.empty()) break_line(depth);
    out_.add("}", dict.request);
  }

  Heap& heap_;
  const JsonStyle* json_;
  JsonStyle style_;
  TextBuilder out_{heap_};
};

// `spec` is in the language of str.format, which fmt shares.
Value format_one(Heap& heap, const Value& value, std::string_view spec) {
  if (spec.empty()) return to_string(heap, value);
  const auto is_digit = [](char byte) { return byte >= '0' && byte <= '9'; };
  const auto same_class = [&](char left, char right) { return is_digit(left) && is_digit(right); };
  if (std::search_n(spec.begin(), spec.end(), 4, '0', same_class) != spec.end() ||
      spec.find_first_of("{}") != std::string_view::npos || spec.ends_with('c')) {
    fail("the format '{:.40}' is not supported", spec);
  }
  const std::string pattern = fmt::format("{{:{}}}", spec);
  try {
    const bool real = value.is(Kind::Float) || std::string_view("eEfFgG").find(spec.back()) < 6;
    if (value.is_number()) {
      return heap.copy_text(real ? fmt::format(fmt::runtime(pattern), value.as_real())
                                 : fmt::format(fmt::runtime(pattern), value.integer),
                            value.request);
    }
    const Value string = to_string(heap, value);
    return heap.copy_text(fmt::format(fmt::runtime(pattern), string.text()),
                          string.request || string.marks != nullptr);
  } catch (const fmt::format_error& error) {
    fail("the format '{:.40}' does not fit a {}: {}", spec, type_name(value), error.what());
  }
}

Value convert_percent(Heap& heap, Value value, std::string_view flags, char type) {
  std::string spec(flags);
  if (flags.starts_with('-')) {
    spec[0] = '<';
  } else if (!flags.empty() && (type == 's' || type == 'r')) {
    spec = fmt::format(">{}", flags);
  }
  if (type == 's' || type == 'r') {
    return format_one(heap, type == 's' ? to_string(heap, value) : to_repr(heap, value), spec);
  }
  if (!value.is_number()) fail("%{} needs a number, not {}", type, type_name(value));
  if (type == 'i') type = 'd';
  if (type == 'd' && value.is(Kind::Float)) value = truncate(value.real).from_request(value.request);
  return format_one(heap, value, spec + type);
}

const Value& named_value(Heap& heap, const Dict& named, const Value& name) {
  const Value* value = heap.find(named, name);
  if (value == nullptr) fail("the format names '{:.40}', which is not given", name.text());
  return *value;
}

}  // namespace

std::string_view type_name(const Value& value) {
  constexpr std::string_view kNames[] = {"Undefined",   "NoneType", "bool",    "int",  "float",
                                         "str",         "list",     "range",   "dict", "Namespace",
                                         "LoopContext", "Macro",    "function"};
  return is_tuple(value) ? "tuple" : kNames[static_cast<size_t>(value.kind)];
}

Value to_string(Heap& heap, const Value& value) {
  if (value.is(Kind::String)) return value;
  return value.defined() ? to_repr(heap, value) : Value::trusted("");
}

Value to_repr(Heap& heap, const Value& value) { return Printer(heap, nullptr).print(value); }

Value to_json(Heap& heap, const Value& value, const JsonStyle& style) {
  return Printer(heap, &style).print(value);
}

Value format_percent(Heap& heap, const Value& pattern, const Value& values) {
  const std::span<const Value> given = is_tuple(values) ? values.list->view() : std::span(&values, 1);
  const std::string_view text = pattern.text();
  TextBuilder out(heap);
  size_t used = 0;
  size_t done = 0;
  for (size_t at = 0; (at = text.find('%', done)) != std::string_view::npos;) {
    out.add(pattern.substring(done, at++));
    const Value* value = nullptr;
    if (const size_t close = text.substr(at).starts_with('(') ? text.find(')', at) : text.size();
        close < text.size() && values.is(Kind::Dict)) {
      value = &named_value(heap, *values.dict, pattern.substring(at + 1, close));
      at = close + 1;
    }
    const size_t type = text.find_first_not_of("-+ #.0123456789", at);
    if (type == std::string_view::npos) fail("incomplete format");
    done = type + 1;
    if (text[type] == '%') {
      out.add(pattern.substring(type, done));
      continue;
    }
    if (value == nullptr && used == given.size()) fail("not enough arguments for the format string");
    out.add(convert_percent(heap, value != nullptr ? *value : given[used++], text.substr(at, type - at),
                            text[type]));
  }
  if (used < given.size() && !values.is(Kind::Dict)) fail("too many arguments for the format string");
  out.add(pattern.substring(done, text.size()));
  return out.take();
}

Value format_braces(Heap& heap, const Value& pattern, std::span<const Value> values, const Dict& named) {
  const std::string_view text = pattern.text();
  TextBuilder out(heap);
  size_t used = 0;
  size_t done = 0;
  for (size_t at = 0; (at = text.find_first_of("{}", done)) != std::string_view::npos;) {
    if (at + 1 < text.size() && text[at + 1] == text[at]) {
      out.add(pattern.substring(done, at + 1));
      done = at + 2;
      continue;
    }
    const size_t close = text.find('}', at);
    if (close == at || close == std::string_view::npos) fail("single '{}' in a format string", text[at]);
    out.add(pattern.substring(done, at));
    done = close + 1;

    const std::string_view field = text.substr(at + 1, close - at - 1);
    const size_t colon = std::min(field.find(':'), field.size());
    const std::string_view name = field.substr(0, std::min(field.find('!'), colon));
    const bool by_position = name.empty() || (name.size() == 1 && name[0] >= '0' && name[0] <= '9');
    const size_t position = name.empty() ? used++ : name[0] - '0';
    if (by_position && position >= values.size()) fail("not enough arguments for the format string");
    Value value = by_position ? values[position] : named_value(heap, named, Value::trusted(name));
    if (field.substr(name.size()).starts_with("!r")) value = to_repr(heap, value);
    out.add(format_one(heap, value, field.substr(std::min(colon + 1, field.size()))));
  }
  out.add(pattern.substring(done, text.size()));
  return out.take();
}

}  // namespace hearth::jinja
