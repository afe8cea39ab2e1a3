#pragma once

#include <string>
#include <vector>

namespace hearth {

// How a model writes its turn, as learned from its template. Plain data.
struct ReplyFormat {
  std::string reasoning_open;
  std::string reasoning_close;
  std::string end_of_turn;
};

}  // namespace hearth
