#include <fmt/format.h>

#include <memory>

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "cli/reply_flags.h"
#include "cli/reply_printer.h"
#include "cli/scheduler_flags.h"
#include "cli/template_flags.h"
#include "cli/terminal_chat.h"
#include "cli/user_text.h"

namespace hearth {
namespace {

struct RunFlags {
  ModelFlags model;
  ReplyFlags reply;
  SchedulerFlags scheduler;
  std::vector<std::string> words;
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_file;
  std::optional<std::string> system;
  std::optional<std::string> system_file;
  bool raw = false;
  TemplateFlags chat;
};

// Piped input, then the file, then the arguments. Empty if there is none of them, which means a chat.
std::optional<std::string> read_prompt(const RunFlags& flags) {
  const bool file_is_stdin = flags.prompt_file == "-" || flags.prompt_file == "/dev/stdin";
  const bool is_given = flags.prompt || flags.prompt_file || !flags.words.empty();
  if (!is_given && is_terminal(stdin)) return std::nullopt;

  const std::string piped = !is_given || file_is_stdin || is_pipe_or_file(stdin) ? read_piped_input() : "";
  const std::string file = flags.prompt_file && !file_is_stdin ? read_user_file(*flags.prompt_file) : "";
  std::string prompt =
      join_paragraphs({piped, file, flags.prompt.value_or(""), fmt::to_string(fmt::join(flags.words, " "))});
  if (!flags.raw && is_blank(prompt)) {
    fail("the prompt is empty; give one as an argument or on standard input, or chat on a terminal");
  }
  return prompt;
}

Conversation start_conversation(const RunFlags& flags) {
  Conversation conversation = flags.chat.conversation();
  if (flags.system || flags.system_file) {
    const std::string file = flags.system_file ? read_user_file(*flags.system_file) : "";
    conversation.messages.push_back({Role::System, join_paragraphs({file, flags.system.value_or("")})});
  }
  return conversation;
}

void reply_once(Service& service, Request request) {
  ReplyPrinter printer;
  const Reply reply = service.run(std::move(request), printer.listener());
  printer.finish(reply, service.context());
  if (is_terminal(stderr)) print_speed(reply.timings, service.context());
}

void run(const RunFlags& flags) {
  // All that can be checked without the model comes before a download.
  Conversation conversation = start_conversation(flags);
  const bool needs_template =
      !conversation.messages.empty() || conversation.thinking || flags.chat.variables || flags.chat.file;
  if (flags.raw && needs_template)
    fail("--raw uses no template, so it takes no system prompt or template flag");
  validate(flags.reply.options({}).sampling, limits::kVocabulary);
  ServiceOptions options{.chat_template = flags.chat.source(), .logs_misses = false};
  flags.scheduler.apply(options.engine, options.scheduler);
  const std::optional<std::string> prompt = read_prompt(flags);
  if (flags.raw && !prompt) fail("--raw needs a prompt");

  OpenedModel model = flags.model.open();
  options.engine = model.options;
  flags.scheduler.apply(options.engine, options.scheduler);
  // Under its template's own system prompt, the default model declines many plain questions.
  if (flags.model.is_default() && conversation.messages.empty()) {
    conversation.messages.push_back({Role::System, "You are a helpful assistant."});
  }
  Request request = flags.reply.options(flags.model.sampling(model.files));
  flags.scheduler.open_draft_model(flags.model, options);
  Service service(std::move(model.files), std::move(options));
  validate(request.sampling, service.vocabulary());

  if (!prompt) {
    service.chat_template();  // fails now rather than at each message
    return chat_on_terminal(service, conversation, request);
  }
  if (flags.raw || (!service.template_source() && !needs_template)) {
    if (!flags.raw) log_warning("the model has no chat template, so it continues the prompt as with --raw");
    request.prompt = *prompt;
  } else {
    conversation.messages.push_back({Role::User, *prompt});
    request.prompt = std::move(conversation);
  }
  reply_once(service, std::move(request));
}

}  // namespace

Command run_command() {
  const auto flags = std::make_shared<RunFlags>();
  std::vector<Command::Flag> list = flags->model.engine_flags({
      {"text", &flags->words, "The prompt. Without one, or piped input, a chat starts"},
      {"-p,--prompt", &flags->prompt, "The prompt"},
      {"-f,--file", &flags->prompt_file, "Read the prompt from a file"},
      {"-sys,--system-prompt", &flags->system, "The system prompt"},
      {"-sysf,--system-prompt-file", &flags->system_file, "Read the system prompt from a file"},
      {"--raw", &flags->raw, "Continue the prompt as it is, without the chat template"},
  });
  for (const auto& more : {flags->chat.flags(), flags->reply.flags(), flags->scheduler.draft_flags(),
                           flags->scheduler.cache_flags()}) {
    list.insert(list.end(), more.begin(), more.end());
  }
  return {"run", "Chat with a model, or get one reply", std::move(list), [flags] { run(*flags); }};
}

}  // namespace hearth
