#include "cli/terminal_chat.h"

#include <iomanip>
#include <sstream>
#include <utility>

#include "base/environment.h"
#include "base/error.h"
#include "base/terminal.h"
#include "cli/line_editor.h"
#include "cli/reply_printer.h"
#include "cli/user_text.h"

namespace hearth {
namespace {

constexpr std::string_view kHelp = R"(/read FILE  add a text file to your next message
/regen      draw the last reply again
/clear      start a new conversation
/exit       leave (or Ctrl-D)
Ctrl-C stops a reply. End a line with \ to go on to another; a paste may have many.)";

// As it is typed, or as a terminal spells a file that is dropped on it: in quotes or with escaped spaces.
std::filesystem::path typed_path(std::string text) {
  text.erase(text.find_last_not_of(" \t\n") + 1);
  if (text.starts_with('\'') || text.starts_with('"')) {
    std::istringstream(text) >> std::quoted(text, text[0]);
  }
  for (size_t at = 0; (at = text.find("\\ ", at)) != std::string::npos;) text.erase(at, 1);
  return expand_home(text);
}

class Chat {
 public:
  Chat(Service& service, const Conversation& start, const Request& options)
      : service_(service), start_(start), options_(options), conversation_(start) {}

  // Returns false when the user leaves.
  bool handle(const std::string& input) {
    std::istringstream words(input);
    std::string command;
    std::string argument;
    std::getline(words >> command >> std::ws, argument, '\0');
    // A message may begin with a path or a comment.
    const bool is_command = input.starts_with('/') && command.find_first_of("/*.", 1) == std::string::npos;

    if (!is_command) {
      if (!is_blank(input) || !files_.empty()) send(input);
    } else if (command == "/exit" || command == "/quit") {
      return false;
    } else if (command == "/help" || command == "/?") {
      print_note(kHelp);
    } else if (command == "/clear") {
      conversation_ = start_;
      files_.clear();
      redraws_ = 0;
      print_note("The conversation is cleared.");
    } else if (command == "/regen") {
      regenerate();
    } else if (command == "/read") {
      attach(typed_path(argument));
    } else {
      fail("there is no command {}; see /help, or put a space in front to send it", command);
    }
    return true;
  }

 private:
  void attach(const std::filesystem::path& path) {
    if (path.empty()) fail("/read needs a file's name");
    const std::string text = read_user_file(path);
    files_.push_back(fmt::format("File {}:\n{}", path.filename().string(), text));
    print_note(fmt::format("{} ({} bytes) goes with your next message.", path.string(), text.size()));
  }

  // Files leave with the message even if it fails: one that is too long would block all later messages.
  void send(const std::string& text) {
    std::vector<std::string> parts = std::exchange(files_, {});
    parts.push_back(text);
    Conversation next = conversation_;
    next.messages.push_back({.role = Role::User, .content = join_paragraphs(parts)});
    try {
      if (!answer(std::move(next))) print_note("There was no reply, so the message is not kept.");
    } catch (const Error& error) {
      fail("{}\nThe conversation is as it was before this message{}. /clear starts a new one.", error.what(),
           parts.size() > 1 ? " and its files" : "");
    }
  }

  void regenerate() {
    if (conversation_.messages.size() == start_.messages.size()) fail("there is no reply to draw again");
    Conversation next = conversation_;
    next.messages.pop_back();
    ++redraws_;
    if (!answer(std::move(next))) print_note("The earlier reply is kept.");
  }

  // `next` becomes the conversation only once it has a reply. Returns false if stopped before any.
  bool answer(Conversation next) {
    const InterruptGuard guard;
    Request request = options_;
    request.prompt = next;
    request.sampling.seed += redraws_;  // the same seed would draw the same reply

    ReplyPrinter printer;
    Reply reply = service_.run(std::move(request), printer.listener(), &guard.interrupted());
    printer.finish(reply, service_.context());
    if (reply.finish == Finish::Cancelled) print_note("[stopped]");
    print_speed(reply.timings, service_.context());
    if (reply.finish == Finish::Cancelled && reply.message.content.empty()) return false;

    next.messages.push_back(std::move(reply.message));
    conversation_ = std::move(next);
    return true;
  }

  Service& service_;
  const Conversation& start_;
  const Request& options_;
  Conversation conversation_;
  std::vector<std::string> files_;  // read for the next message
  uint64_t redraws_ = 0;
};

}  // namespace

void chat_on_terminal(Service& service, const Conversation& start, const Request& options) {
  Chat chat(service, start, options);
  LineEditor editor;
  print_note("Type a message. /help lists the commands; Ctrl-D leaves.\n");
  while (const std::optional<std::string> input = editor.read()) {
    try {
      if (!chat.handle(*input)) return;
    } catch (const Error& error) {
      fmt::print(stderr, "error: {}\n", printable(error.what()));
    }
    if (!is_blank(*input)) std::fputc('\n', stderr);
  }
}

}  // namespace hearth
