#pragma once

#include <cstddef>

namespace hearth {

struct DraftOptions {
  bool ngram_map = true;
  bool shared_table = true;
  bool mtp_head = true;     // if the model has one
  size_t most_tokens = 48;  // in one draft; 0 turns drafting off
  size_t least_tokens = 0;  // a shorter draft is not tried
  bool weighs_cost = true;  // false: check every draft whole, so that timing decides nothing
};

}  // namespace hearth
