#include "chat/stop_filter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "tokenizer/unicode.h"

namespace hearth {

size_t StopFilter::Stop::advance(size_t length, char byte) const {
  while (length > 0 && text[length] != byte) length = borders[length];
  return text[length] == byte ? length + 1 : 0;
}

StopFilter::StopFilter(const std::vector<std::string>& stop_strings) {
  if (stop_strings.size() > limits::kStopStrings) {
    fail("there are {} stop strings; the limit is {}", stop_strings.size(), limits::kStopStrings);
  }
  for (const std::string& text : stop_strings) {
    if (text.size() > limits::kStopStringBytes) {
      fail("a stop string has {} bytes; the limit is {}", text.size(), limits::kStopStringBytes);
    }
    if (tokenizer::valid_prefix(text) < text.size()) fail("a stop string is not valid UTF-8");
    if (text.empty()) continue;
    Stop& stop = stops_.emplace_back(Stop{text, {0, 0}});
    for (size_t at = 1; at < text.size(); ++at) {
      stop.borders.push_back(static_cast<uint32_t>(stop.advance(stop.borders[at], text[at])));
    }
  }
}

std::string StopFilter::push(std::string_view text) {
  if (stopped_ != nullptr) return {};
  for (const char byte : text) {
    held_ += byte;
    for (Stop& stop : stops_) {
      stop.matched = stop.advance(stop.matched, byte);
      if (stop.matched == stop.text.size() && (stopped_ == nullptr || stop.matched > stopped_->matched))
        stopped_ = &stop;
    }
    if (stopped_ != nullptr) {
      held_.resize(held_.size() - stopped_->matched);
      return flush();
    }
  }
  size_t doubtful = 0;
  for (const Stop& stop : stops_) doubtful = std::max(doubtful, stop.matched);
  std::string certain = held_.substr(0, held_.size() - doubtful);
  held_.erase(0, certain.size());
  return certain;
}

std::string StopFilter::flush() {
  for (Stop& stop : stops_) stop.matched = 0;
  return std::exchange(held_, {});
}

}  // namespace hearth
