#include "server/field.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"

namespace hearth::server {

Field::operator bool() const { return value_ != nullptr && !value_->is_null(); }
bool Field::is_text() const { return *this && value_->is_string(); }
bool Field::is_number() const { return *this && value_->is_number(); }
bool Field::is_flag() const { return *this && value_->is_boolean(); }
bool Field::is_list() const { return *this && value_->is_array(); }
bool Field::is_object() const { return *this && value_->is_object(); }

void Field::reject(std::string_view complaint) const {
  if (name_.empty()) fail("the request body {}", complaint);
  fail("'{:.200}' {}", name_, complaint);
}

const Field& Field::required() const {
  if (!*this) reject("is missing");
  return *this;
}

void Field::expect(bool holds, std::string_view kind) const {
  if (holds) return;
  if (!*this) reject(fmt::format("is missing; it must be {}", kind));
  const bool takes_an = value_->is_structured();
  reject(fmt::format("must be {}, not {} {}", kind, takes_an ? "an" : "a", value_->type_name()));
}

std::string Field::member_name(std::string_view member) const {
  return name_.empty() ? std::string(member) : fmt::format("{}.{}", name_, member);
}

Field Field::operator[](std::string_view name) const {
  if (!*this) return {nullptr, member_name(name)};
  expect(is_object(), "an object");
  const auto found = value_->find(std::string(name));
  return {found == value_->end() ? nullptr : &*found, member_name(name)};
}

Field Field::first_of(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (Field member = (*this)[name]) return member;
  }
  return (*this)[*names.begin()];
}

std::vector<Field> Field::items(size_t most) const {
  if (!*this) return {};
  expect(is_list(), "an array");
  if (value_->size() > most) reject(fmt::format("has {} items; the limit is {}", value_->size(), most));
  std::vector<Field> list;
  list.reserve(value_->size());
  for (const Json& item : *value_) list.push_back({&item, fmt::format("{}[{}]", name_, list.size())});
  return list;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  if (!*this) return {};
  expect(is_object(), "an object");
  std::vector<std::pair<std::string, Field>> list;
  for (const auto& [name, member] : value_->get_ref<const Json::object_t&>()) {
    list.emplace_back(name, Field(&member, member_name(name)));
  }
  return list;
}

bool Field::has_numbers() const {
  return is_list() &&
         std::any_of(value_->begin(), value_->end(), [](const Json& item) { return item.is_number(); });
}

const std::string& Field::text() const {
  expect(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

const std::string& Field::one_of(std::initializer_list<std::string_view> words) const {
  if (std::ranges::find(words, text()) == words.end()) {
    reject(fmt::format("must be one of {}, not '{:.100}'", fmt::join(words, ", "), text()));
  }
  return text();
}

bool Field::flag(bool fallback) const {
  if (!*this) return fallback;
  expect(is_flag(), "true or false");
  return value_->get<bool>();
}

double Field::number() const {
  expect(is_number(), "a number");
  return value_->get<double>();
}

int64_t Field::integer(int64_t least, int64_t most) const {
  expect(is_number(), "an integer");
  const double real = number();
  if (real != std::floor(real)) reject(fmt::format("must be an integer, not {}", real));
  const int64_t whole = real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : value_->get<int64_t>();
  if (whole < least) reject(fmt::format("must be at least {}, not {}", least, json()));
  if (whole > most) reject(fmt::format("is {}; the limit is {}", json(), most));
  return whole;
}

Token Field::token(size_t vocabulary) const {
  const int64_t id = integer();
  if (id < 0 || static_cast<size_t>(id) >= vocabulary) {
    reject(fmt::format("is {}, which is not a token id; they run from 0 to {}", json(), vocabulary - 1));
  }
  return static_cast<Token>(id);
}

std::string Field::json() const { return value_ == nullptr ? "null" : to_text(*value_); }

const Json& Field::value() const { return *required().value_; }

}  // namespace hearth::server
