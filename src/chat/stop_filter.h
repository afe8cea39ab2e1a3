#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hearth {

// Passes text through up to the first stop string that it completes, holding back what may be the start of
// one.
class StopFilter {
 public:
  explicit StopFilter(const std::vector<std::string>& stop_strings);

  // Returns the text that is now certain to come before any stop string.
  std::string push(std::string_view text);
  // Returns the rest, and starts afresh.
  std::string flush();

  const std::string* stopped_by() const { return stopped_ == nullptr ? nullptr : &stopped_->text; }

 private:
  // A Knuth-Morris-Pratt matcher.
  struct Stop {
    std::string text;
    std::vector<uint32_t>
        borders;  // for each length, the longest shorter start of `text` that also ends there
    size_t matched = 0;

    size_t advance(size_t length, char byte) const;
  };

  std::vector<Stop> stops_;
  const Stop* stopped_ = nullptr;
  std::string held_;
};

}  // namespace hearth
