#include "chat/reply_format.h"

namespace hearth {

std::vector<std::string> ReplyFormat::markers() const {
  std::vector<std::string> all = {reasoning_open, reasoning_close, content_open,
                                  content_close,  end_of_turn,     end_of_calls};
  if (calls) {
    all.insert(all.end(), {calls->open, calls->open_at_start, calls->between, calls->close, calls->raw_quote,
                           calls->key_open, calls->value_open, calls->other_value_open, calls->value_close});
    for (const CallFormat::Field& field : calls->header) all.push_back(field.after);
  }
  if (channels) all.emplace_back(channel::kType);
  std::erase(all, "");
  return all;
}

}  // namespace hearth
