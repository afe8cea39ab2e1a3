#include "base/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/environment.h"

#include "base/error.h"

namespace hearth {
namespace {

std::atomic<bool> interrupt_seen = false;
struct sigaction action_before_guard;

}  // namespace

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) == 1; }

bool shows_styles(std::FILE* stream) {
  return is_terminal(stream) && environment({"NO_COLOR"}).empty() && environment({"TERM"}) != "dumb";
}

size_t terminal_width(std::FILE* stream) {
  winsize size{};
  return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool is_pipe_or_file(std::FILE* stream) {
  struct stat status {};
  return fstat(fileno(stream), &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode));
}

bool has_input_within(std::FILE* stream, int milliseconds) {
  pollfd watched{fileno(stream), POLLIN, 0};
  return poll(&watched, 1, milliseconds) > 0;
}

std::string printable(std::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '\r') continue;
    if ((byte < 0x20 && byte != '\n' && byte != '\t') || byte == 0x7F) {
      shown += "\xE2\x90";  // U+2400 to U+2421
      shown += static_cast<char>(byte == 0x7F ? 0xA1 : 0x80 + byte);
    } else if (byte == 0xC2 && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80) {
      shown += "\uFFFD";  // U+0080 to U+009F, which include a one-character form of "ESC ["
      ++i;
    } else {
      shown += text[i];
    }
  }
  return shown;
}

void write_output(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output");
  }
}

InterruptGuard::InterruptGuard() {
  interrupt_seen = false;
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { interrupt_seen = true; };
  sigaction(SIGINT, &action, &action_before_guard);
}

InterruptGuard::~InterruptGuard() { sigaction(SIGINT, &action_before_guard, nullptr); }

const std::atomic<bool>& InterruptGuard::interrupted() const { return interrupt_seen; }

}  // namespace hearth
