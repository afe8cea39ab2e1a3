#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"
#include "server/wire.h"

namespace hearth::server {

// A place in a request's JSON, which knows its own name, so that every refusal can give it. A member that is
// missing or null is unset. A getter fails if the value has another type, or is unset and has no fallback.
class Field {
 public:
  Field() = default;
  // `body` must outlive the field and those that come from it.
  explicit Field(const Json& body) : value_(&body) {}

  explicit operator bool() const;
  bool is_text() const;
  bool is_number() const;
  bool is_flag() const;
  bool is_list() const;
  bool is_object() const;

  // The members of an unset field are unset.
  Field operator[](std::string_view name) const;
  // The first of these members that is set.
  Field first_of(std::initializer_list<std::string_view> names) const;
  // An unset field has neither items nor members.
  std::vector<Field> items(size_t most = std::numeric_limits<size_t>::max()) const;
  std::vector<std::pair<std::string, Field>> members() const;
  // Whether it is a list with a number among its items.
  bool has_numbers() const;

  const std::string& text() const;
  std::string text(std::string_view fallback) const { return *this ? text() : std::string(fallback); }
  // A text that must be one of `words`.
  const std::string& one_of(std::initializer_list<std::string_view> words) const;
  bool flag(bool fallback) const;
  double number() const;
  double number(double fallback) const { return *this ? number() : fallback; }
  // Numbers past 64 bits count as the nearest that fits.
  int64_t integer(int64_t least = INT64_MIN, int64_t most = INT64_MAX) const;
  Token token(size_t vocabulary) const;
  // The value as JSON text.
  std::string json() const;
  const Json& value() const;

  // Fails with the field's name and then `complaint`, such as "must not be empty".
  [[noreturn]] void reject(std::string_view complaint) const;
  // Fails if it is unset.
  const Field& required() const;

 private:
  Field(const Json* value, std::string name) : value_(value), name_(std::move(name)) {}
  void expect(bool holds, std::string_view kind) const;
  std::string member_name(std::string_view member) const;

  const Json* value_ = nullptr;  // null if missing
  std::string name_;
};

}  // namespace hearth::server
