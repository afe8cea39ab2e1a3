#include "service/service.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "sampling/sampler.h"

namespace hearth {
namespace {

class Stopwatch {
 public:
  // Seconds since the last call, or since construction.
  double lap() {
    const Clock::time_point start = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

SamplingOptions with_bans(SamplingOptions sampling, const std::vector<Token>& banned) {
  for (const Token token : banned) {
    sampling.logit_bias.push_back({token, -std::numeric_limits<double>::infinity()});
  }
  return sampling;
}

}  // namespace

Service::Service(ModelFiles files, const EngineOptions& options, std::optional<TemplateSource> chat_template)
    : files_(std::move(files)),
      tokenizer_(files_),
      template_source_(chat_template ? std::move(chat_template) : find_template(files_)),
      engine_(files_, options),
      sequence_(engine_.new_sequence()) {}

const ChatTemplate& Service::chat_template() {
  if (!template_source_) fail("the model has no chat template; give one with --chat-template-file");
  if (!template_) template_.emplace(*template_source_, &tokenizer_);
  return *template_;
}

Reply Service::chat(const Conversation& conversation, const ReplyOptions& options,
                    const ReplyListener& listener) {
  const ChatPrompt prompt = chat_template().prompt(conversation);
  return generate(prompt.tokens, prompt.reply, options, listener);
}

Reply Service::complete(std::string_view text, const ReplyOptions& options, const ReplyListener& listener) {
  return generate(tokenizer_.encode(text), {}, options, listener);
}

Reply Service::generate(std::span<const Token> prompt, const ReplyContext& reply_context,
                        const ReplyOptions& options, const ReplyListener& listener) {
  if (prompt.empty()) fail("the prompt is empty");
  if (prompt.size() >= context()) throw PromptTooLong(prompt.size(), context());
  const bool in_chat = reply_context.format != nullptr;
  const std::vector<Token> ends = end_tokens(in_chat);
  Sampler sampler(options.ignore_eos ? with_bans(options.sampling, ends) : options.sampling, vocabulary());
  ReplyParser parser(reply_context, options.stop_strings);

  Reply reply;
  Timings& timings = reply.timings;
  const auto emit = [&](const std::vector<ReplyDelta>& deltas) {
    append(reply.message, deltas);
    for (const ReplyDelta& delta : deltas) listener(delta);
  };

  Stopwatch stopwatch;
  keep_common_prefix(prompt);
  timings.cached_tokens = sequence_.tokens().size();
  const bool has_read_prompt = read(prompt.subspan(timings.cached_tokens), options);
  timings.prompt_tokens = sequence_.tokens().size() - timings.cached_tokens;
  timings.prompt_seconds = stopwatch.lap();

  reply.finish = [&] {
    if (!has_read_prompt) return Finish::Cancelled;
    if (options.max_tokens == 0) return Finish::TokenLimit;
    while (true) {
      const Token token = sampler.sample(engine_.logits(0), sequence_.tokens());
      ++timings.reply_tokens;
      if (std::ranges::binary_search(ends, token)) return Finish::EndOfTurn;
      emit(parser.push(tokenizer_.piece(token), token));
      if (parser.stopped_by() != nullptr) return Finish::StopString;
      if (timings.reply_tokens == options.max_tokens) return Finish::TokenLimit;
      if (prompt.size() + timings.reply_tokens == context()) return Finish::ContextFull;
      if (!read({&token, 1}, options)) return Finish::Cancelled;
    }
  }();
  emit(parser.finish());
  timings.reply_seconds = stopwatch.lap();
  return reply;
}

// Never the whole prompt: reading its last token is what gives the logits.
void Service::keep_common_prefix(std::span<const Token> prompt) {
  const auto differs = std::ranges::mismatch(prompt.first(prompt.size() - 1), sequence_.tokens()).in1;
  sequence_.truncate(differs - prompt.begin());
}

// Leaves the logits of the last token in the engine. Returns false if cancelled first.
bool Service::read(std::span<const Token> tokens, const ReplyOptions& options) {
  while (!tokens.empty()) {
    if (options.cancelled != nullptr && *options.cancelled) return false;
    const size_t count = std::min(tokens.size(), engine_.step_rows());
    const Feed feed{&sequence_, tokens.first(count), count == tokens.size() ? 1U : 0U};
    engine_.step({&feed, 1});
    tokens = tokens.subspan(count);
  }
  return true;
}

// In rising order.
std::vector<Token> Service::end_tokens(bool in_chat) const {
  const Token end_of_turn = in_chat ? template_->end_of_turn().value_or(-1) : -1;
  std::vector<Token> ends;
  for (Token token = 0; static_cast<size_t>(token) < std::min(vocabulary(), tokenizer_.size()); ++token) {
    if (token == end_of_turn || tokenizer_.is_end_of_generation(token)) ends.push_back(token);
  }
  return ends;
}

}  // namespace hearth
