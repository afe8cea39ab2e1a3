#include <map>
#include <mutex>

#include "grammar/automaton.h"

namespace hearth::grammar {
namespace {

// RFC 4291: eight groups, of which one run may be left out, and the last two may be an IPv4 address.
std::string ipv6_pattern(const std::string& ipv4) {
  const std::string group = "[0-9a-fA-F]{1,4}";
  const std::string last_two = fmt::format("({0}:{0}|{1})", group, ipv4);
  std::string pattern = fmt::format("({}:){{6}}{}", group, last_two);
  for (int after = 0; after <= 7; ++after) {
    pattern += after == 7 ? "|::" : fmt::format("|(({0}:){{0,{1}}}{0})?::", group, 6 - after);
    if (after == 1) pattern += group;
    if (after > 1) pattern += fmt::format("({}:){{{}}}{}", group, after - 2, last_two);
  }
  return pattern;
}

std::map<std::string_view, std::string> format_patterns() {
  // RFC 3339, without leap seconds and the year 0, which most date libraries refuse.
  const std::string fourth = "(0[48]|[2468][048]|[13579][26])";
  const std::string date =
      R"((([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|)"
      R"((0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|(\d\d)" +
      fourth + "|" + fourth + "00)-02-29)";
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = minute + R"(:[0-5]\d(\.\d{1,9})?([Zz]|[+-])" + minute + ")";
  const std::string clock = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";

  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string ipv4 = octet + R"((\.)" + octet + "){3}";
  const std::string label = "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?";
  const std::string host = label + R"((\.)" + label + ")*";
  // A mailbox and a scheme have bounded lengths, so that a model gets to the @ and the colon.
  const std::string word = R"([\w!#$%&'*+/=?^`{|}~-]{1,64})";

  // RFC 3986.
  const auto unit = [](const char* more) {
    return fmt::format(R"(([\w.~!$&'()*+,;={}-]|%[0-9a-fA-F]{{2}}))", more);
  };
  const std::string authority = "//(" + unit(":") + R"(*@)?(\[()" + ipv6_pattern(ipv4) + R"()\]|)" +
                                unit("") + R"(*)(:\d*)?(/)" + unit(":@/") + "*)?";
  const std::string ending = R"((\?)" + unit(":@/?") + "*)?(#" + unit(":@/?") + "*)?";
  const std::string path = "(" + unit(":@") + unit(":@/") + "*)?";
  const std::string uri = "[a-zA-Z][a-zA-Z0-9+.-]{0,39}:(" + authority + "|/?" + path + ")" + ending;
  const std::string relative =
      "(" + authority + "|/" + path + "|(" + unit("@") + "+(/" + unit(":@/") + "*)?)?)";

  return {{"date", date},
          {"time", time},
          {"date-time", date + "[Tt]" + time},
          {"duration", R"(P((\d+D|\d+M(\d+D)?|\d+Y(\d+M(\d+D)?)?)()" + clock + ")?|" + clock + R"(|\d+W))"},
          {"email", word + R"((\.)" + word + "){0,5}@" + host},
          {"hostname", host},
          {"ipv4", ipv4},
          {"ipv6", ipv6_pattern(ipv4)},
          {"uuid", "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"},
          {"uri", uri},
          {"uri-reference", uri + "|" + relative + ending},
          {"json-pointer", "(/([^~/]|~[01])*)*"}};
}

}  // namespace

const Automaton* find_format(std::string_view name) {
  static const auto kPatterns = format_patterns();
  static std::mutex mutex;
  static std::map<std::string_view, Automaton> compiled;
  const auto pattern = kPatterns.find(name);
  if (pattern == kPatterns.end()) return nullptr;
  const std::lock_guard lock(mutex);
  if (!compiled.contains(name)) {
    Budget budget;
    compiled.emplace(pattern->first, compile_pattern("^(" + pattern->second + ")$", budget));
  }
  return &compiled.at(name);
}

}  // namespace hearth::grammar
