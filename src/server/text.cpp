#include "server/text.h"

#include <openssl/evp.h>

#include <algorithm>
#include <charconv>
#include <random>

namespace hearth::server {
namespace {

// The value of `digits` hexadecimal digits at `at`, or -1.
int hexadecimal(std::string_view text, size_t at, size_t digits) {
  if (at + digits > text.size()) return -1;
  unsigned value = 0;
  const char* end = text.data() + at + digits;
  return std::from_chars(text.data() + at, end, value, 16).ptr == end ? static_cast<int>(value) : -1;
}

}  // namespace

std::string lower_case(std::string text) {
  for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  return text;
}

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return text;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    const int byte = text[at] == '%' ? hexadecimal(text, at + 1, 2) : -1;
    decoded += byte < 0 ? text[at] : static_cast<char>(byte);
    if (byte >= 0) at += 2;
  }
  return decoded;
}

std::string query_parameter(std::string_view query, std::string_view name) {
  const std::string all = "&" + std::string(query) + "&";
  const size_t found = all.find("&" + std::string(name) + "=");
  if (found == std::string::npos) return {};
  const size_t begin = found + name.size() + 2;
  std::string value = all.substr(begin, all.find('&', begin) - begin);
  std::ranges::replace(value, '+', ' ');
  return percent_decoded(value);
}

void mend_surrogates(std::string& json) {
  constexpr int kHigh = 0xD800;
  constexpr int kLow = 0xDC00;
  const auto half_at = [&](size_t at) {
    return json.compare(at, 2, "\\u") == 0 ? hexadecimal(json, at + 2, 4) & ~0x3FF : 0;
  };
  for (size_t at = json.find('\\'); at != std::string::npos; at = json.find('\\', at + 2)) {
    const int half = half_at(at);
    if (half == kHigh && half_at(at + 6) == kLow) {
      at += 6;
    } else if (half == kHigh || half == kLow) {
      json.replace(at + 2, 4, "fffd");
    }
  }
}

std::string random_id(std::string_view prefix) {
  constexpr std::string_view kAlphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  thread_local std::mt19937_64 generator = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  std::string id(prefix);
  for (int i = 0; i < 24; ++i) id += kAlphabet[generator() % kAlphabet.size()];
  return id;
}

}  // namespace hearth::server
