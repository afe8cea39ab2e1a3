// The methods of strings, lists, dicts and loops.
#include <utf8proc.h>

#include "base/error.h"
#include "jinja/builtins.h"
#include "jinja/operators.h"
#include "jinja/print.h"
#include "jinja/text.h"

namespace hearth::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

template <Side kSide>
Value strip_method(const Call& call) {
  return strip(call.self(), kSide, call.argument(1));
}

template <Side kSide>
Value split_method(const Call& call) {
  return split(call.heap, call.self(), call.argument(1, "sep"), call.integer(2, "maxsplit", -1), kSide);
}

template <Case kWanted>
Value case_method(const Call& call) {
  return change_case(call.heap, call.self(), kWanted);
}

// The part of a string between the optional arguments `start` and `end`.
Value searched_part(const Call& call) {
  if (call.positional.size() <= 2) return call.self();
  return get_slice(call.heap, call.self(), call.argument(2), call.argument(3), {});
}

template <Side kSide>
bool has_affix(const Value& string, const Value& affix) {
  if (!affix.is(Kind::String)) fail("a prefix or suffix must be a string, not {}", type_name(affix));
  return kSide == Side::Left ? string.text().starts_with(affix.text())
                             : string.text().ends_with(affix.text());
}

template <Side kSide>
Value test_affix(const Call& call) {
  const Value string = searched_part(call);
  const Value affixes = call.argument(1);
  if (!affixes.is(Kind::List)) return Value::boolean(has_affix<kSide>(string, affixes));
  for (const Value& affix : affixes.list->view()) {
    call.heap.charge_bytes(affix.size);
    if (has_affix<kSide>(string, affix)) return Value::boolean(true);
  }
  return Value::boolean(false);
}

template <Side kSide>
Value remove_affix(const Call& call) {
  const Value& string = call.self();
  const size_t size = has_affix<kSide>(string, call.argument(1)) ? call.argument(1).size : 0;
  return kSide == Side::Left ? string.substring(size, string.size) : string.substring(0, string.size - size);
}

template <Side kSide, bool kRequired>
Value find_method_in_string(const Call& call) {
  const Value part = searched_part(call);
  const std::string_view wanted = call.string(1).text();
  const size_t at =
      kSide == Side::Left ? find_text(part.text(), wanted) : find_last_text(part.text(), wanted);
  if (at == kNowhere && kRequired) fail("substring not found");
  if (at == kNowhere) return Value::number(-1);
  return Value::count(count_characters({call.self().bytes, part.bytes + at}));
}

Value count_in_string(const Call& call) {
  if (call.string(1).size == 0) return Value::count(length_of(call.heap, searched_part(call)) + 1);
  return Value::count(split(call.heap, searched_part(call), call.string(1), -1, Side::Left).length() - 1);
}

template <Side kSide>
Value partition(const Call& call) {
  const Value parts = split(call.heap, call.self(), call.string(1), 1, kSide);
  const Value empty = Value::trusted("");
  Value three[] = {kSide == Side::Left ? call.self() : empty, empty,
                   kSide == Side::Left ? empty : call.self()};
  if (parts.length() == 2) {
    three[0] = parts.item(0);
    three[1] = call.self().substring(three[0].size, three[0].size + call.string(1).size);
    three[2] = parts.item(1);
  }
  return call.heap.list(three, List::Flavor::Tuple);
}

bool is_digit(int32_t code) { return utf8proc_category(code) == UTF8PROC_CATEGORY_ND; }
bool is_letter(int32_t code) {
  return utf8proc_category(code) >= UTF8PROC_CATEGORY_LU && utf8proc_category(code) <= UTF8PROC_CATEGORY_LO;
}
bool is_letter_or_digit(int32_t code) { return is_letter(code) || is_digit(code); }

template <bool (*kMatches)(int32_t)>
Value all_characters(const Call& call) {
  const std::string_view text = call.self().text();
  for (size_t at = 0; at < text.size(); at += character_at(text, at).size) {
    if (!kMatches(character_at(text, at).code)) return Value::boolean(false);
  }
  return Value::boolean(!text.empty());
}

constexpr Builtin kStringMethods[] = {
    {"strip", strip_method<Side::Both>},
    {"lstrip", strip_method<Side::Left>},
    {"rstrip", strip_method<Side::Right>},
    {"split", split_method<Side::Left>},
    {"rsplit", split_method<Side::Right>},
    {"startswith", test_affix<Side::Left>},
    {"endswith", test_affix<Side::Right>},
    {"removeprefix", remove_affix<Side::Left>},
    {"removesuffix", remove_affix<Side::Right>},
    {"lower", case_method<Case::Lower>},
    {"upper", case_method<Case::Upper>},
    {"capitalize", case_method<Case::Capital>},
    {"title", case_method<Case::Title>},
    {"find", find_method_in_string<Side::Left, false>},
    {"rfind", find_method_in_string<Side::Right, false>},
    {"index", find_method_in_string<Side::Left, true>},
    {"rindex", find_method_in_string<Side::Right, true>},
    {"count", count_in_string},
    {"partition", partition<Side::Left>},
    {"rpartition", partition<Side::Right>},
    {"isdigit", all_characters<is_digit>},
    {"isalpha", all_characters<is_letter>},
    {"isalnum", all_characters<is_letter_or_digit>},
    {"isspace", all_characters<is_space>},
    {"islower", [](const Call& call) { return find_test("lower")->run(call); }},
    {"isupper", [](const Call& call) { return find_test("upper")->run(call); }},
    {"splitlines",
     [](const Call& call) { return split_lines(call.heap, call.self(), call.flag(1, "keepends")); }},
    {"join",
     [](const Call& call) { return join(call.heap, iterate(call.heap, call.argument(1)), call.self()); }},
    {"replace",
     [](const Call& call) {
       return replace(call.heap, call.self(), call.string(1), call.string(2), call.integer(3, "count", -1));
     }},
    {"format",
     [](const Call& call) {
       return format_braces(call.heap, call.self(), call.positional.subspan(1), call.named);
     }},
};

Value extend(const Call& call) {
  const Value items = iterate(call.heap, call.argument(1));
  for (size_t index = 0, count = items.length(); index < count; ++index) {
    call.heap.append(*call.self().list, items.item(index));
  }
  return Value::none();
}

Value pop_item(const Call& call) {
  List& list = *call.self().list;
  const auto size = static_cast<int64_t>(list.size);
  int64_t index = call.integer(1, {}, -1);
  if (index < 0) index += size;
  if (index < 0 || index >= size) fail("pop index out of range");
  const List old = list;
  if (index == 0) {
    ++list.items;
    --list.size;
  } else {
    list = {.items = old.items, .size = static_cast<size_t>(index)};
    for (const Value& item : old.view().subspan(index + 1)) call.heap.append(list, item);
  }
  return old.items[index];
}

Value index_in_list(const Call& call) {
  for (size_t index = 0; index < call.self().length(); ++index) {
    if (equal(call.heap, call.self().item(index), call.argument(1))) return Value::count(index);
  }
  fail("the value is not in the list");
}

Value count_in_list(const Call& call) {
  size_t count = 0;
  for (const Value& item : call.self().list->view())
    count += equal(call.heap, item, call.argument(1)) ? 1 : 0;
  return Value::count(count);
}

// Python's sandbox forbids the methods that change a list or dict, but templates in GGUF files use them.
constexpr Builtin kListMethods[] = {
    {"append",
     [](const Call& call) {
       call.heap.append(*call.self().list, call.argument(1));
       return Value::none();
     }},
    {"extend", extend},
    {"pop", pop_item},
    {"index", index_in_list},
    {"count", count_in_list},
    {"copy", [](const Call& call) { return get_slice(call.heap, call.self(), {}, {}, {}); }},
};

Value get_member(const Call& call) {
  const Value member = get_item(call.heap, call.self(), call.argument(1));
  if (member.defined()) return member;
  return call.positional.size() > 2 ? call.argument(2) : Value::none();
}

Value dict_values(const Call& call) {
  const Value pairs = pairs_of(call.heap, *call.self().dict);
  for (Value& pair : std::span(pairs.list->items, pairs.list->size)) pair = pair.item(1);
  return pairs;
}

Value update(const Call& call) {
  const Value source = find_function("dict")->run({call.heap, call.positional.subspan(1), call.named});
  for (const auto& [key, value] : source.dict->view()) call.heap.set(*call.self().dict, key, value);
  return Value::none();
}

Value pop_member(const Call& call) {
  const Value member = get_member(call);
  const Value rest = call.heap.dict();
  for (const auto& [key, value] : call.self().dict->view()) {
    if (!equal(call.heap, key, call.argument(1))) call.heap.set(*rest.dict, key, value);
  }
  *call.self().dict = *rest.dict;
  return member;
}

constexpr Builtin kDictMethods[] = {
    {"get", get_member},
    {"items", [](const Call& call) { return pairs_of(call.heap, *call.self().dict); }},
    {"keys", [](const Call& call) { return iterate(call.heap, call.self()); }},
    {"values", dict_values},
    {"copy", [](const Call& call) { return find_function("dict")->run(call); }},
    {"update", update},
    {"pop", pop_member},
};

constexpr Builtin kLoopMethods[] = {
    {"cycle",
     [](const Call& call) {
       if (call.positional.size() == 1) fail("no items for cycling given");
       return call.positional[1 + call.self().loop->index % (call.positional.size() - 1)];
     }},
};

}  // namespace

const Builtin* find_method(Kind kind, std::string_view name) {
  switch (kind) {
    case Kind::String:
      return find_builtin(kStringMethods, name);
    case Kind::List:
      return find_builtin(kListMethods, name);
    case Kind::Dict:
      return find_builtin(kDictMethods, name);
    case Kind::Loop:
      return find_builtin(kLoopMethods, name);
    default:
      return nullptr;
  }
}

}  // namespace hearth::jinja
