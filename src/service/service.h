#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "chat/chat_template.h"
#include "engine/engine.h"
#include "engine/scheduler.h"
#include "formats/model_files.h"
#include "service/request.h"
#include "tokenizer/tokenizer.h"

namespace hearth {

struct Exchange;
class Guides;

struct ServiceOptions {
  EngineOptions engine = {};
  SchedulerOptions scheduler = {};
  std::optional<TemplateSource> chat_template = {};    // in place of the model's own
  bool logs_misses = true;                             // say where a prompt parts from the cache
  std::shared_ptr<const ModelFiles> draft_model = {};  // a smaller model with the same tokens
  std::optional<TensorType> draft_quant = {};
};

struct Reply {
  Message message = {.role = Role::Assistant};
  Finish finish = Finish::EndOfTurn;
  Timings timings = {};
};

// A loaded model as its callers see it: a conversation in, reply events out. Any thread may call it.
// Destroying it cancels what is left and saves the cache.
class Service {
 public:
  Service(ModelFiles files, ServiceOptions options);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  const ModelFiles& files() const { return files_; }
  const Tokenizer& tokenizer() const { return tokenizer_; }
  const Model& model() const { return engine_.model(); }
  size_t context() const { return engine_.context(); }
  size_t vocabulary() const { return engine_.vocabulary(); }
  size_t memory_bytes() const;  // weights, workspace and the cache's capacity
  Counters counters() const { return scheduler_.counters(); }

  const std::optional<TemplateSource>& template_source() const { return options_.chat_template; }
  // Compiled at first use, so that a model with a faulty template can still complete text. Fails if there is
  // none.
  const ChatTemplate& chat_template() const;

  // Renders, tokenizes and validates on the caller's thread, and throws Error, PromptTooLong or QueueFull.
  Ticket submit(Request request, Listener listener);

  // The same, but waits for the first choice's reply, calls the listener on the caller's thread, and throws
  // in place of a Failed event. It cancels the request once `interrupted` is set, as a signal handler may do.
  Reply run(Request request, const Listener& listener = {}, const std::atomic<bool>* interrupted = nullptr);

 private:
  void validate(const Request& request) const;
  void check_prompt(std::span<const Token> tokens) const;
  Exchange prepare(Request& request, std::vector<Token>& tokens) const;
  std::shared_ptr<void> take_place_in_queue();

  ModelFiles files_;
  ServiceOptions options_;
  Tokenizer tokenizer_;
  mutable std::mutex template_mutex_;
  mutable std::optional<ChatTemplate> template_;
  std::shared_ptr<Guides> guides_;
  Engine engine_;
  std::unique_ptr<Engine> draft_engine_;  // may be null
  std::vector<Token> end_tokens_;
  std::atomic<size_t> open_requests_ = 0;
  Scheduler scheduler_;
};

}  // namespace hearth
