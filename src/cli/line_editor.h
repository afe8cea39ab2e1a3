#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

struct editline;
struct history;

namespace hearth {

// Reads messages from the terminal, with editing and a history that stays in memory.
class LineEditor {
 public:
  LineEditor();

  // One message: a line, a paste of several, or lines that end in a backslash. Ctrl-C discards what has been
  // typed. Empty at the end of input, and after Ctrl-C twice on an empty line.
  std::optional<std::string> read();

 private:
  enum class Outcome { Line, Discarded, Interrupted, Ended };
  Outcome read_line(std::string& text);

  std::FILE* screen_;
  std::unique_ptr<struct history, void (*)(struct history*)> history_;
  std::unique_ptr<editline, void (*)(editline*)> editor_;
  std::string prompt_;
};

}  // namespace hearth
