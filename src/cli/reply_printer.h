#pragma once

#include <cstdio>
#include <string_view>

#include "service/service.h"

namespace hearth {

// Streams one reply: its content to stdout, and its reasoning, dimmed, to stderr. A terminal gets no control
// characters from the model; a pipe or file gets the exact text.
class ReplyPrinter {
 public:
  ReplyPrinter() = default;
  ReplyPrinter(const ReplyPrinter&) = delete;
  ReplyPrinter& operator=(const ReplyPrinter&) = delete;
  ~ReplyPrinter();

  Listener listener();

  // Ends the last line, and says so if the context cut the reply off.
  void finish(const Reply& reply, size_t context);

 private:
  void print(const ReplyDelta& delta);
  void end_part();

  std::FILE* stream_ = nullptr;  // of the part being printed
  bool line_is_open_ = false;
};

// A dimmed line on stderr.
void print_note(std::string_view text);

void print_speed(const Timings& timings, size_t context);

}  // namespace hearth
