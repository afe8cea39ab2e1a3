#pragma once

#include <atomic>
#include <cstdio>
#include <string>
#include <string_view>

namespace hearth {

bool is_terminal(std::FILE* stream);

// Whether `stream` is a terminal that shows styles, and NO_COLOR is not set.
bool shows_styles(std::FILE* stream);

// Columns of the terminal; 80 if unknown.
size_t terminal_width(std::FILE* stream);

// Whether `stream` reads a pipe or a file, and so has an end to wait for.
bool is_pipe_or_file(std::FILE* stream);

// Whether a read of `stream` would return, now or after waiting this long.
bool has_input_within(std::FILE* stream, int milliseconds);

// `text` without the power to command a terminal. Carriage returns go; other control characters, but for
// newline and tab, become their visible pictures, or U+FFFD where they have none.
std::string printable(std::string_view text);

// Writes to standard output and flushes it. Fails if the disk is full or the reader has gone.
void write_output(std::string_view bytes);

// While one lives, Ctrl-C sets a flag and interrupts a blocked read. It no longer ends the program.
class InterruptGuard {
 public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

  const std::atomic<bool>& interrupted() const;
};

}  // namespace hearth
