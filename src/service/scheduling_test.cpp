// The scheduler and the cache, through the service. Replies are compared by their ids and log probabilities.
#include <thread>

#include "base/limits.h"
#include "base/token_span.h"
#include "support/served.h"

namespace hearth::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

// Like Qwen's: it opens the reasoning, and drops all that came before the last user message.
constexpr const char* kForgetful =
    "{% set ns = namespace(last=0) %}{% for m in messages %}{% if m.role == 'user' %}"
    "{% set ns.last = loop.index0 %}{% endif %}{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' and loop.index0 > ns.last "
    "%}"
    "<think>\n{{ m.reasoning_content }}\n</think>\n\n{% endif %}{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n{% endif %}";

std::string random_text(size_t size, uint32_t seed) {
  std::string text;
  for (const Token token : random_prompt(size, seed)) text += static_cast<char>('A' + token % 26);
  return text;
}

class Scheduling : public ::testing::TestWithParam<std::string> {
 protected:
  static Service load(ServiceOptions options = served_options()) {
    return {tiny_model(GetParam()), std::move(options)};
  }
  static std::vector<ScoredToken> cold(const Request& request) {
    Service service = load(without_drafts());
    return ask(service, request).tokens();
  }
};

TEST_P(Scheduling, RepliesAreTheSameColdCachedRestoredAndAmongFifteenOthers) {
  const TemporaryFolder folder;
  ServiceOptions options = served_options();
  options.scheduler.cache_folder = folder.path();
  const Request request = scored_request(random_prompt(2000, 1));
  const Request longer = scored_request(random_prompt(10, 2, random_prompt(2000, 1)));
  const std::vector<ScoredToken> expected = cold(request);
  ASSERT_EQ(expected.size(), 24U);
  const auto expect_cached = [](Service& service, const Request& sent,
                                const std::vector<ScoredToken>& tokens) {
    const Transcript transcript = ask(service, sent);
    EXPECT_GE(transcript.timings().cached_tokens, 1990U);
    EXPECT_TRUE(transcript.tokens() == tokens);
  };
  {
    Service service = load(options);
    std::vector<Request> crowd;
    for (uint32_t client = 0; client < 15; ++client)
      crowd.push_back(scored_request(random_prompt(9 + 30 * client, 10 + client), 60));
    crowd.insert(crowd.begin() + 7, request);
    const Transcript among = ask_together(service, crowd)[7];
    EXPECT_EQ(among.timings().cached_tokens, 0U);
    EXPECT_TRUE(among.tokens() == expected);
    expect_cached(service, request, expected);
  }
  {
    Service restarted = load(options);
    expect_cached(restarted, request, expected);
    expect_cached(restarted, longer, cold(longer));
  }
  options.engine.key_bits = 8;
  Service other_types = load(options);
  EXPECT_EQ(ask(other_types, request).timings().cached_tokens, 0U);
}

TEST_P(Scheduling, EachTurnOfAnAgentComputesLittleMoreThanWhatChanged) {
  ServiceOptions options = served_options();
  options.engine.context = 8192;
  options.chat_template = TemplateSource{kForgetful};
  Service service = load(options);
  Conversation conversation{.messages = {{Role::System, random_text(2000, 0)}}};
  Request request{.max_tokens = 130, .logprobs = 0, .reasoning_budget = 80};
  keep_to("abcd", service, request);
  std::vector<std::vector<Token>> earlier;
  for (uint32_t turn = 0; turn < 20; ++turn) {
    // Within a user's turn the reasoning stays, and late system messages stay where they are.
    conversation.messages.push_back(
        {turn % 3 == 0 ? Role::User : Role::System, random_text(10 + turn * 37 % 90, turn + 1)});
    request.prompt = conversation;
    const Transcript transcript = ask(service, request);
    std::vector<Token> tokens = service.chat_template().prompt(conversation).tokens;
    size_t known = 0;
    for (const std::vector<Token>& sequence : earlier)
      known = std::max(known, common_prefix(sequence, tokens));
    EXPECT_LE(transcript.timings().prompt_tokens, tokens.size() - known + 64) << turn;
    if (turn % 3 != 0) {
      EXPECT_EQ(known, earlier.back().size()) << turn;
    }
    if (turn == 18) {
      EXPECT_LT(known, earlier.back().size() - 300);
      Service fresh = load(without_drafts(options));
      EXPECT_TRUE(ask(fresh, request).tokens() == transcript.tokens());
    }
    const Message& reply = transcript.choices[0].message;
    ASSERT_EQ(reply.reasoning.size(), 80U);
    ASSERT_FALSE(reply.content.empty());
    conversation.messages.push_back({Role::Assistant, reply.content, reply.reasoning});
    for (const ScoredToken& token : transcript.tokens()) tokens.push_back(token.token);
    earlier.push_back(tokens);
  }
}

TEST_P(Scheduling, RequestsThatEachFitAllFinishInOneContext) {
  ServiceOptions options = served_options();
  options.engine = {.threads = 2, .context = 512, .spare_cache_bytes = 0};
  Service service = load(options);
  std::vector<Request> requests;
  for (uint32_t seed = 0; seed < 3; ++seed) requests.push_back(scored_request(random_prompt(100, seed), 300));
  const std::vector<Transcript> transcripts = ask_together(service, requests);
  for (size_t index = 0; index < 3; ++index)
    EXPECT_TRUE(transcripts[index].tokens() == cold(requests[index]));

  const Transcript whole = ask(service, scored_request(random_prompt(300, 9), SIZE_MAX));
  EXPECT_EQ(whole.tokens().size(), 212U);
  EXPECT_EQ(whole.choices[0].finished.reason, Finish::ContextFull);
}

TEST_P(Scheduling, RequestsWithOnePrefixComputeItOnce) {
  Service service = load();
  std::vector<Request> requests;
  for (uint32_t seed = 0; seed < 6; ++seed)
    requests.push_back(scored_request(random_prompt(50, seed, random_prompt(1000, 99))));
  const std::vector<Transcript> transcripts = ask_together(service, requests);
  EXPECT_LE(service.counters().totals.prompt_tokens, 1001U + 6 * 50);
  EXPECT_TRUE(transcripts[5].tokens() == cold(requests[5]));
}

TEST_P(Scheduling, ChoicesShareThePromptAndDrawWithTheirOwnSeeds) {
  Service service = load();
  Request request = scored_request(random_prompt(700, 1));
  request.choices = 4;
  request.use_cache = false;
  const Transcript transcript = ask(service, request);
  EXPECT_LE(service.counters().totals.prompt_tokens, 700U + 3 * 8);
  EXPECT_THAT(transcript.order, MatchesRegex("01+3[34]+4"));
  request.choices = 1;
  request.sampling.seed += 3;
  EXPECT_TRUE(transcript.choices[3].tokens == cold(request));
  EXPECT_FALSE(transcript.choices[3].tokens == transcript.tokens());
}

TEST_P(Scheduling, CancellingKeepsWhatWasComputed) {
  Service service = load();
  const Request request = scored_request(random_prompt(2000, 1));
  std::promise<Ticket> ticket;
  const std::shared_future<Ticket> known = ticket.get_future();
  Pending pending = send(service, request, [&](const Event& event) {
    if (std::holds_alternative<PromptProgress>(event)) known.get().cancel();
  });
  ticket.set_value(pending.ticket);
  EXPECT_EQ(pending.transcript.get().choices[0].finished.reason, Finish::Cancelled);
  const Transcript again = ask(service, request);
  EXPECT_EQ(again.timings().cached_tokens, 512U);
  EXPECT_TRUE(again.tokens() == cold(request));
}

TEST_P(Scheduling, ManyClientsInLittleMemoryGetTheirOwnReplies) {
  const TemporaryFolder folder;
  ServiceOptions options = served_options();
  options.engine = {.threads = 2, .context = 700, .step_rows = 96, .spare_cache_bytes = 60'000};
  options.scheduler = {.cache_folder = folder.path(), .save_delay_seconds = 0};
  Service service = load(options);
  std::vector<Request> requests;
  std::vector<std::vector<ScoredToken>> expected;
  Service plain = load(without_drafts());
  for (uint32_t seed = 0; seed < 8; ++seed) {
    requests.push_back(scored_request(random_prompt(5 + 20 * seed, seed, random_prompt(70, seed % 2)),
                                      seed % 4 == 0 ? 400 : 30));
    expected.push_back(ask(plain, requests.back()).tokens());
  }
  std::vector<std::jthread> clients;
  for (uint32_t client = 0; client < 5; ++client) {
    clients.emplace_back([&, random = std::mt19937(client)]() mutable {
      for (size_t turn = 0; turn < 8; ++turn) {
        const size_t index = random() % requests.size();
        Pending pending = send(service, requests[index]);
        const bool cancels = random() % 4 == 0;
        if (cancels) pending.ticket.cancel();
        const std::vector<ScoredToken> tokens = pending.transcript.get().tokens();
        EXPECT_TRUE(cancels ? std::equal(tokens.begin(), tokens.end(), expected[index].begin())
                            : tokens == expected[index]);
        EXPECT_LE(service.counters().cache_bytes, service.counters().cache_capacity_bytes);
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Models, Scheduling, ::testing::ValuesIn(kCacheKinds),
                         [](const auto& test) { return test.param; });

TEST(Scheduler, ParksAReplyThatOutgrowsMemoryAndGoesOnWithItLater) {
  ServiceOptions options = served_options();
  options.engine = {.threads = 2, .context = 1024, .spare_cache_bytes = 0};
  Service service(tiny_model("llama"), options);
  const std::vector<Request> requests = {scored_request({1, 2}, 700), scored_request({3, 4}, 700),
                                         scored_request({5}, 700)};
  const std::vector<Transcript> transcripts = ask_together(service, requests);
  EXPECT_GE(service.counters().times_parked, 2U);
  for (size_t index = 0; index < 3; ++index)
    EXPECT_TRUE(transcripts[index].tokens() == ask(service, requests[index]).tokens());
}

TEST(Scheduler, ReadsPromptsInSlicesOnlyWhileOthersGenerate) {
  ServiceOptions options = without_drafts();
  options.scheduler.slice_seconds = 0;
  Service service(tiny_model("llama"), options);
  const auto slices = [](const Transcript& transcript) { return std::ranges::count(transcript.order, '1'); };
  EXPECT_EQ(slices(ask(service, scored_request(random_prompt(2000, 1)))), 4);
  EXPECT_GT(
      slices(ask_together(service, {scored_request({1, 2}, 500), scored_request(random_prompt(2000, 2))})[1]),
      8);
}

TEST(Scheduler, OneBadRequestHarmsNoOther) {
  Service service(tiny_model("llama"), served_options());
  const Request good = scored_request(random_prompt(40, 1));
  Request banned = good;
  for (Token token = 0; token < 264; ++token) banned.sampling.logit_bias.push_back({token, -INFINITY});
  banned.choices = 2;
  const std::vector<Transcript> transcripts = ask_together(service, {banned, good});
  EXPECT_THAT(transcripts[0].failure, HasSubstr("bans every token"));
  service.submit(good, [](const Event& /*event*/) { throw std::runtime_error("closed"); });
  EXPECT_TRUE(transcripts[1].tokens() == ask(service, good).tokens());
}

TEST(Scheduler, ScopesAndRequestsWithoutCacheReuseNothing) {
  Service service(tiny_model("llama"), served_options());
  Request request = scored_request(random_prompt(100, 1));
  ask(service, request);
  EXPECT_EQ(ask(service, request).timings().cached_tokens, 99U);
  request.cache_scope = "another key";
  EXPECT_EQ(ask(service, request).timings().cached_tokens, 0U);
  request.use_cache = false;
  EXPECT_EQ(ask(service, request).timings().cached_tokens, 0U);
}

TEST(Scheduler, ModelsTakeTurnsOnOnePoolAndEndWhatIsLeftAsCancelled) {
  ServiceOptions options = served_options();
  options.engine.pool = std::make_shared<SharedPool>(2);
  const Request request = scored_request(random_prompt(100, 1), 100);
  Service dense(tiny_model("llama"), options);
  const Transcript alone = ask(dense, request);
  options.scheduler.parallel = 1;
  auto hybrid = std::make_unique<Service>(tiny_model("qwen35"), options);
  std::vector<Pending> pending;
  while (pending.size() < 200) pending.push_back(send(*hybrid, scored_request({1}, SIZE_MAX)));
  EXPECT_TRUE(ask(dense, request).tokens() == alone.tokens());
  hybrid.reset();
  EXPECT_EQ(pending.back().transcript.get().choices[0].finished.reason, Finish::Cancelled);
  pending.back().ticket.cancel();
}

TEST(Service, ScoresAPromptAsItScoredTheReply) {
  Service service(tiny_model("qwen35"), served_options());
  std::vector<Token> tokens = random_prompt(150, 1);
  const Transcript first = ask(service, scored_request(tokens));
  for (const ScoredToken& token : first.tokens()) tokens.push_back(token.token);
  Request request = scored_request(tokens, 0);
  request.prompt_logprobs = true;
  const Transcript second = ask(service, request);
  EXPECT_THAT(second.order, MatchesRegex("01+24"));
  ASSERT_EQ(second.prompt_scores.size(), tokens.size());
  EXPECT_TRUE(std::vector(second.prompt_scores.begin() + 150, second.prompt_scores.end()) == first.tokens());

  request = scored_request({1}, 1);
  request.logprobs = limits::kTopLogprobs;
  const std::vector<TokenLogprob> all = ask(service, request).tokens()[0].top;
  double total = 0;
  for (const TokenLogprob& token : all) total += std::exp(token.logprob);
  EXPECT_NEAR(total, 1, 1e-5);
  EXPECT_TRUE(std::ranges::is_sorted(all, std::greater(), &TokenLogprob::logprob));
}

TEST(Service, AMissNamesTheMessageButNotItsText) {
  ServiceOptions options = served_options();
  options.logs_misses = true;
  Service service(tiny_model("llama"), options);
  Conversation conversation{.messages = {{Role::System, random_text(99, 1)},
                                         {Role::User, random_text(99, 2)},
                                         {Role::Assistant, "a"},
                                         {Role::User, random_text(50, 3) + "secret" + random_text(50, 4)}}};
  ask(service, {.prompt = conversation, .max_tokens = 1});
  conversation.messages[3].content[53] = '!';
  ::testing::internal::CaptureStderr();
  ask(service, {.prompt = conversation, .max_tokens = 1});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::AllOf(HasSubstr("message 4 (user)"), Not(HasSubstr("sec"))));
}

TEST(Service, RefusesOnTheCallersThread) {
  ServiceOptions options = served_options();
  options.scheduler.parallel = 1;
  Service service(tiny_model("llama"), options);
  const auto sending = [&](const Request& request) {
    return [&service, request] { service.submit(request, {}); };
  };
  EXPECT_THAT(sending(scored_request(random_prompt(4096, 1))),
              ::testing::Throws<PromptTooLong>(::testing::Field(&PromptTooLong::prompt_tokens, 4096U)));
  EXPECT_THAT(sending(scored_request({})), FailsWith("empty"));
  EXPECT_THAT(sending(scored_request({-1})), FailsWith("outside the model's vocabulary"));
  EXPECT_THAT(sending({.prompt = "a", .logprobs = limits::kTopLogprobs + 1}), FailsWith("top_logprobs"));
  EXPECT_THAT(sending({.prompt = "a", .choices = limits::kChoices + 1}), FailsWith("over the limit"));
  EXPECT_EQ(ask(service, {.prompt = "a", .max_tokens = 1, .choices = limits::kChoices})
                .choices.back()
                .tokens.size(),
            1U);

  send(service, scored_request({1}, 0), [&](const Event& event) {
    if (!std::holds_alternative<Finished>(event)) return;
    for (size_t count = 0; count <= limits::kQueuedRequests; ++count) sending(scored_request({1}))();
    EXPECT_THROW(sending(scored_request({1}))(), QueueFull);
  }).transcript.get();
}

}  // namespace
}  // namespace hearth::testing
