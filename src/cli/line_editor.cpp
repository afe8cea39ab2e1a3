#include "cli/line_editor.h"

#include <histedit.h>

#include <clocale>

#include "base/environment.h"
#include "base/error.h"
#include "base/terminal.h"
#include "cli/reply_printer.h"
#include "cli/user_text.h"

namespace hearth {
namespace {

constexpr int kHistoryEntries = 1000;

char* current_prompt(EditLine* editor) {
  void* prompt = nullptr;
  el_get(editor, EL_CLIENTDATA, &prompt);
  return static_cast<std::string*>(prompt)->data();
}

// A terminal in bracketed-paste mode marks both ends of a paste, so its newlines need not send the message.
unsigned char insert_paste(EditLine* editor, int /*key*/) {
  constexpr std::wstring_view kEnd = L"\33[201~";
  std::wstring pasted;
  for (wchar_t letter = 0; !pasted.ends_with(kEnd);) {
    if (el_wgetc(editor, &letter) != 1) return CC_ERROR;
    pasted += letter == L'\r' ? L'\n' : letter;
  }
  pasted.resize(pasted.size() - kEnd.size());
  el_winsertstr(editor, pasted.c_str());
  return CC_REFRESH;
}

void mark_pastes(std::FILE* screen, bool on) {
  if (!is_terminal(screen) || environment({"TERM"}) == "dumb") return;
  std::fputs(on ? "\33[?2004h" : "\33[?2004l", screen);
  std::fflush(screen);
}

}  // namespace

LineEditor::LineEditor()
    : screen_(is_terminal(stdout) ? stdout : stderr),
      history_(history_init(), history_end),
      editor_(nullptr, el_end) {
  // Models read UTF-8, and in the C locale libedit drops all but ASCII.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  editor_.reset(el_init("hearth", stdin, screen_, stderr));
  if (!history_ || !editor_) fail("cannot start the line editor");

  HistEvent event;
  ::history(history_.get(), &event, H_SETSIZE, kHistoryEntries);
  ::history(history_.get(), &event, H_SETUNIQUE, 1);
  EditLine* editor = editor_.get();
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_HIST, ::history, history_.get());
  el_set(editor, EL_CLIENTDATA, &prompt_);
  el_set(editor, EL_PROMPT, current_prompt);
  el_wset(editor, EL_ADDFN, L"insert-paste", L"Insert pasted text", insert_paste);
  for (const auto& [keys, action] : {std::pair{"\\e[200~", "insert-paste"},
                                     {"\\e[3~", "ed-delete-next-char"},
                                     {"\\e[1~", "ed-move-to-beg"},
                                     {"\\e[4~", "ed-move-to-end"},
                                     {"\\e[1;5C", "em-next-word"},
                                     {"\\e[1;5D", "ed-prev-word"},
                                     {"^W", "ed-delete-prev-word"},
                                     {"^R", "em-inc-search-prev"}}) {
    el_set(editor, EL_BIND, keys, action, nullptr);
  }
  el_source(editor, nullptr);  // the user's ~/.editrc
}

std::optional<std::string> LineEditor::read() {
  std::string message;
  for (bool was_interrupted = false;;) {
    prompt_ = message.empty() ? "> " : ". ";
    const Outcome outcome = read_line(message);
    if (outcome == Outcome::Line && message.ends_with('\\')) {
      message.back() = '\n';
      continue;
    }
    if (outcome == Outcome::Line) break;

    std::fputc('\n', screen_);
    if (outcome == Outcome::Ended || (outcome == Outcome::Interrupted && was_interrupted))
      return std::nullopt;
    was_interrupted = outcome == Outcome::Interrupted;
    if (was_interrupted) print_note("Press Ctrl-C again, or Ctrl-D, to leave.");
    message.clear();
  }
  HistEvent event;
  if (!is_blank(message)) ::history(history_.get(), &event, H_ENTER, message.c_str());
  return message;
}

// Appends the line to `text`, without its newline.
LineEditor::Outcome LineEditor::read_line(std::string& text) {
  const InterruptGuard guard;
  el_resize(editor_.get());  // the window may have changed during a reply
  mark_pastes(screen_, true);
  int length = 0;
  const char* line = el_gets(editor_.get(), &length);
  mark_pastes(screen_, false);

  if (guard.interrupted()) {
    const LineInfoW* typed = el_wline(editor_.get());
    return text.empty() && typed->lastchar == typed->buffer ? Outcome::Interrupted : Outcome::Discarded;
  }
  if (line == nullptr) return Outcome::Ended;
  text += line;
  if (text.ends_with('\n')) text.pop_back();
  return Outcome::Line;
}

}  // namespace hearth
