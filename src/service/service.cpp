#include "service/service.h"

#include <algorithm>
#include <condition_variable>

#include "base/hash.h"
#include "base/limits.h"
#include "engine/budget.h"
#include "service/choice.h"

namespace hearth {
namespace {

// A prompt that is too long is still counted this far past the context, so that the refusal can give its
// size.
constexpr size_t kCountedExcess = 1'000'000;
constexpr std::chrono::milliseconds kInterruptPoll{20};

ServiceOptions completed(ServiceOptions options, const ModelFiles& files) {
  if (!options.chat_template) options.chat_template = find_template(files);
  EngineOptions& engine = options.engine;
  engine.step_outputs = std::min(std::max(engine.step_outputs, options.scheduler.parallel), engine.step_rows);
  const DraftOptions& drafts = options.scheduler.drafts;
  if (drafts.most_tokens == 0) options.draft_model = nullptr;
  engine.draft_head = drafts.mtp_head && drafts.most_tokens > 0 && !options.draft_model;
  return options;
}

// Vocabularies of one family may differ in a few tokens at their end.
void require_same_tokens(const Tokenizer& tokenizer, const ModelFiles& draft_model) {
  constexpr size_t kMostExtraTokens = 128;
  const Tokenizer draft(draft_model);
  size_t differing = 0;
  size_t shared = 0;
  for (Token token = 0; static_cast<size_t>(token) < std::min(tokenizer.size(), draft.size()); ++token) {
    if (tokenizer.is_control(token) || draft.is_control(token)) continue;
    ++(tokenizer.piece(token) == draft.piece(token) ? shared : differing);
  }
  if (differing > std::min(kMostExtraTokens, shared / 100) || shared < tokenizer.size() / 2) {
    fail(
        "the draft model {} has another vocabulary, in which {} of the model's {} tokens are the same; use "
        "one of "
        "the same family",
        draft_model.path.string(), shared, tokenizer.size());
  }
}

std::unique_ptr<Engine> load_draft_engine(const ServiceOptions& options, const Engine& engine,
                                          const Tokenizer& tokenizer) {
  if (!options.draft_model) return nullptr;
  require_same_tokens(tokenizer, *options.draft_model);
  EngineOptions draft = options.engine;
  draft.context = engine.context();
  draft.quant = options.draft_quant;
  draft.pool = engine.pool();
  return std::make_unique<Engine>(*options.draft_model, draft);
}

void check_limit(const char* what, size_t value, size_t limit) {
  if (value > limit) fail("{} is {}, over the limit of {}", what, value, limit);
}

// Carries events to the thread that waits for them.
class Mailbox {
 public:
  void put(Event event) {
    const std::lock_guard lock(mutex_);
    events_.push_back(std::move(event));
    filled_.notify_one();
  }

  std::vector<Event> take_for(std::chrono::milliseconds time) {
    std::unique_lock lock(mutex_);
    filled_.wait_for(lock, time, [&] { return !events_.empty(); });
    return std::exchange(events_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::vector<Event> events_;
};

}  // namespace

Service::Service(ModelFiles files, ServiceOptions options)
    : files_(std::move(files)),
      options_(completed(std::move(options), files_)),
      tokenizer_(files_),
      guides_(std::make_shared<Guides>()),
      engine_(files_, options_.engine),
      draft_engine_(load_draft_engine(options_, engine_, tokenizer_)),
      scheduler_(engine_, options_.scheduler, draft_engine_.get()) {
  for (Token token = 0; static_cast<size_t>(token) < std::min(vocabulary(), tokenizer_.size()); ++token) {
    if (tokenizer_.is_end_of_generation(token)) end_tokens_.push_back(token);
  }
}

size_t Service::memory_bytes() const {
  const auto bytes = [](const Engine& engine) {
    return engine.budget().total_bytes() + engine.budget().spare_cache_bytes;
  };
  return bytes(engine_) + (draft_engine_ ? bytes(*draft_engine_) : 0);
}

const ChatTemplate& Service::chat_template() const {
  if (!options_.chat_template) fail("the model has no chat template; give one with --chat-template-file");
  const std::lock_guard lock(template_mutex_);
  return template_ ? *template_ : template_.emplace(*options_.chat_template, &tokenizer_);
}

void Service::validate(const Request& request) const {
  hearth::validate(request.sampling, vocabulary());
  if (request.choices == 0) fail("n must be 1 or more");
  check_limit("n", request.choices, limits::kChoices);
  check_limit("top_logprobs", request.logprobs.value_or(0), limits::kTopLogprobs);
}

void Service::check_prompt(std::span<const Token> tokens) const {
  if (tokens.empty()) fail("the prompt is empty");
  if (tokens.size() >= context()) throw PromptTooLong(tokens.size(), context());
  for (const Token token : tokens) {
    if (static_cast<size_t>(token) < vocabulary()) continue;
    fail("token {} of the prompt is outside the model's vocabulary of {}", token, vocabulary());
  }
}

Exchange Service::prepare(Request& request, std::vector<Token>& tokens) const {
  const size_t most_tokens = context() + kCountedExcess;
  Exchange exchange{.tokenizer = tokenizer_, .end_tokens = end_tokens_};
  const auto* conversation = std::get_if<Conversation>(&request.prompt);
  if (conversation == nullptr) {
    const auto* text = std::get_if<std::string>(&request.prompt);
    tokens = text != nullptr ? tokenizer_.encode(*text, {.most_tokens = most_tokens})
                             : std::move(std::get<std::vector<Token>>(request.prompt));
    check_prompt(tokens);
    exchange.map = PromptMap(tokens.size());
    return exchange;
  }
  const ChatTemplate& chat = chat_template();
  ChatPrompt prompt = chat.prompt(*conversation, most_tokens);
  check_prompt(prompt.tokens);
  exchange.map = PromptMap(*conversation, prompt, tokenizer_);
  tokens = std::move(prompt.tokens);
  exchange.reply = std::move(prompt.reply);
  const auto is_known = [&](Token token) { return static_cast<size_t>(token) < vocabulary(); };
  for (const std::optional<Token> end : {chat.end_of_turn(), chat.end_of_calls()}) {
    if (end && is_known(*end)) exchange.end_tokens.push_back(*end);
  }
  if (request.reasoning_budget && exchange.reply.format) {
    exchange.reasoning_close =
        tokenizer_.encode(exchange.reply.format->reasoning_close, {.add_special = false});
    if (std::ranges::all_of(exchange.reasoning_close, is_known))
      exchange.reasoning_budget = request.reasoning_budget;
  }
  return exchange;
}

std::shared_ptr<void> Service::take_place_in_queue() {
  const size_t before = open_requests_++;
  std::shared_ptr<void> place(&open_requests_, [](std::atomic<size_t>* open) { --*open; });
  if (before >= limits::kQueuedRequests + options_.scheduler.parallel) {
    throw QueueFull(fmt::format("{} requests are already waiting; try again later", limits::kQueuedRequests));
  }
  return place;
}

Ticket Service::submit(Request request, Listener listener) {
  validate(request);
  std::shared_ptr<void> place = take_place_in_queue();
  const auto prompt = std::make_shared<std::vector<Token>>();
  const auto exchange = std::make_shared<Exchange>(prepare(request, *prompt));
  exchange->guide = guides_->make(request, exchange->reply, tokenizer_, vocabulary(), exchange->end_tokens);
  exchange->listener = std::move(listener);
  exchange->prompt_tokens = prompt->size();
  exchange->stop_strings = std::move(request.stop_strings);
  exchange->logs_misses = options_.logs_misses;
  exchange->unfinished = request.choices;
  exchange->place_in_queue = std::move(place);
  if (request.ignore_eos) {
    for (const Token token : exchange->end_tokens) {
      request.sampling.logit_bias.push_back({token, -std::numeric_limits<double>::infinity()});
    }
  }

  std::vector<Job> jobs;
  for (size_t choice = 0; choice < request.choices; ++choice, ++request.sampling.seed) {
    jobs.push_back({.prompt = prompt,
                    .recipient = std::make_shared<Choice>(exchange, choice),
                    .sampling = request.sampling,
                    .max_tokens = request.max_tokens,
                    .logprobs = request.logprobs,
                    .score_prompt = request.prompt_logprobs && choice == 0,
                    .scope = hash_bytes(request.cache_scope),
                    .use_cache = request.use_cache,
                    .turning_points = exchange->map.turning_points(),
                    .cancelled = exchange->cancelled});
  }
  Ticket ticket{prompt->size(), [cancelled = exchange->cancelled] { *cancelled = true; }};
  scheduler_.submit(std::move(jobs));
  return ticket;
}

Reply Service::run(Request request, const Listener& listener, const std::atomic<bool>* interrupted) {
  const auto mailbox = std::make_shared<Mailbox>();
  const Ticket ticket =
      submit(std::move(request), [mailbox](Event event) { mailbox->put(std::move(event)); });
  const std::shared_ptr<void> cancel_on_leaving(nullptr, [&](void* /*nothing*/) { ticket.cancel(); });
  Reply reply;
  for (bool is_over = false; !is_over;) {
    if (interrupted != nullptr && *interrupted) ticket.cancel();
    for (Event& event : mailbox->take_for(kInterruptPoll)) {
      if (const auto* failed = std::get_if<Failed>(&event)) fail("{}", failed->message);
      if (const auto* output = std::get_if<Output>(&event); output != nullptr && output->choice == 0) {
        append(reply.message, output->deltas);
      }
      if (const auto* finished = std::get_if<Finished>(&event)) {
        is_over = finished->last;
        if (finished->choice == 0) reply = {std::move(reply.message), finished->reason, finished->timings};
      }
      if (listener) listener(std::move(event));
    }
  }
  return reply;
}

}  // namespace hearth
