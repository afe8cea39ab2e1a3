#include "cli/reply_printer.h"

#include <cerrno>

#include "base/error.h"
#include "base/log.h"
#include "base/shared_file.h"
#include "base/terminal.h"

namespace hearth {
namespace {

// Each piece ends its own style, so that the terminal is left as it was however the program ends.
void write_dimmed(std::string_view text) {
  const bool dim = shows_styles(stderr);
  const std::string shown = fmt::format("{}{}{}", dim ? "\33[2m" : "", printable(text), dim ? "\33[0m" : "");
  std::fputs(shown.c_str(), stderr);
}

void write_content(const std::string& text) {
  const std::string shown = is_terminal(stdout) ? printable(text) : text;
  if (std::fwrite(shown.data(), 1, shown.size(), stdout) != shown.size() || std::fflush(stdout) != 0) {
    fail_to_write("the reply", errno);
  }
}

std::string count_and_rate(size_t tokens, size_t timed_tokens, double seconds) {
  const std::string count = fmt::format("{} token{}", tokens, tokens == 1 ? "" : "s");
  return timed_tokens > 0 && seconds > 0 ? fmt::format("{}, {:.1f}/s", count, timed_tokens / seconds) : count;
}

}  // namespace

// After an error, so that its message starts a line.
ReplyPrinter::~ReplyPrinter() { end_part(); }

Listener ReplyPrinter::listener() {
  return [this](const Event& event) {
    if (const auto* output = std::get_if<Output>(&event)) {
      for (const ReplyDelta& delta : output->deltas) print(delta);
    }
  };
}

void ReplyPrinter::print(const ReplyDelta& delta) {
  if (delta.text.empty()) return;
  std::FILE* stream = delta.kind == ReplyDelta::Kind::Reasoning ? stderr : stdout;
  if (stream != stream_) {
    end_part();
    if (stream == stderr && !shows_styles(stderr)) write_dimmed("[reasoning]\n");
    stream_ = stream;
  }
  if (stream == stderr) {
    write_dimmed(delta.text);
  } else {
    write_content(delta.text);
  }
  line_is_open_ = !delta.text.ends_with('\n');
}

void ReplyPrinter::end_part() {
  if (line_is_open_) std::fputc('\n', stream_);
  std::fflush(stdout);
  if (stream_ == stderr) std::fputs(shows_styles(stderr) ? "\n" : "[end of reasoning]\n", stderr);
  stream_ = nullptr;
  line_is_open_ = false;
}

void ReplyPrinter::finish(const Reply& reply, size_t context) {
  const bool ends_in_reasoning = stream_ == stderr && reply.message.content.empty();
  end_part();
  if (reply.finish == Finish::ContextFull) {
    log_warning(fmt::format("the reply was cut off, as the context of {} tokens is full; raise -c", context));
  } else if (reply.finish == Finish::TokenLimit && ends_in_reasoning) {
    log_warning("the reply reached -n before its reasoning ended; raise -n, or use --reasoning off");
  }
}

void print_note(std::string_view text) {
  write_dimmed(text);
  std::fputc('\n', stderr);
}

void print_speed(const Timings& timings, size_t context) {
  const size_t reply_steps = timings.reply_tokens > 0 ? timings.reply_tokens - 1 : 0;
  std::string drafts;
  for (size_t source = 0; source < kDraftSources; ++source) {
    const DraftCounts& counts = timings.drafts.sources[source];
    if (counts.drafted == 0) continue;
    drafts += fmt::format("{} {} {}/{}", drafts.empty() ? " | drafts" : ",", kDraftSourceNames[source],
                          counts.accepted, counts.drafted);
  }
  print_note(fmt::format("[prompt {} | reply {}{} | context {}/{}]",
                         count_and_rate(timings.prompt_tokens, timings.prompt_tokens, timings.prompt_seconds),
                         count_and_rate(timings.reply_tokens, reply_steps, timings.reply_seconds), drafts,
                         timings.cached_tokens + timings.prompt_tokens + timings.reply_tokens, context));
}

}  // namespace hearth
