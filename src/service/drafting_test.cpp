// Drafts change no id and no log probability, wherever they come from.
#include "support/served.h"

namespace hearth::testing {
namespace {

// With few letters to choose from, drafts are often right and often wrong.
std::vector<Request> varied_requests(const Service& service) {
  std::vector<Request> requests;
  for (uint32_t seed = 0; seed < 6; ++seed) {
    Request& request = requests.emplace_back(scored_request(random_prompt(30 + 11 * seed, seed), 150));
    request.sampling.temperature = seed % 2 == 0 ? 0 : 0.7;
    if (seed % 3 == 1) request.sampling.frequency_penalty = 0.1;
    if (seed >= 2) keep_to("abc", service, request);
  }
  return requests;
}

class Drafting : public ::testing::TestWithParam<std::string> {
 protected:
  // Returns what the source drafted, one request at a time and all at once.
  DraftCounts expect_plain_replies(const ServiceOptions& options, DraftSource source) {
    Service service(tiny_model(GetParam()), options);
    const std::vector<Request> requests = varied_requests(service);
    for (size_t index = expected.size(); index < requests.size(); ++index) {
      expected.push_back(ask(plain, requests[index]).tokens());
    }
    const std::vector<Transcript> together = ask_together(service, requests);
    for (size_t index = 0; index < requests.size(); ++index) {
      EXPECT_TRUE(together[index].tokens() == expected[index]) << index;
      EXPECT_TRUE(ask(service, requests[index]).tokens() == expected[index]) << index;
    }
    return service.counters().totals.drafts[source];
  }

  Service plain{tiny_model(GetParam()), without_drafts()};
  std::vector<std::vector<ScoredToken>> expected;
};

TEST_P(Drafting, NgramDraftsOfAnyLengthChangeNothing) {
  for (const size_t length : {1, 2, 3, 4, 8, 48}) {
    SCOPED_TRACE(length);
    ServiceOptions options = served_options();
    options.scheduler.drafts.mtp_head = false;
    options.scheduler.drafts.most_tokens = length;
    const DraftCounts counts = expect_plain_replies(options, DraftSource::NgramMap);
    EXPECT_GT(counts.accepted, 50U);
    EXPECT_GT(counts.drafted, counts.accepted + 20);
  }
  EXPECT_EQ(plain.counters().totals.drafts.total().calls, 0U);
}

TEST_P(Drafting, TheDefaultPolicyChangesNothing) {
  ServiceOptions options = served_options();
  options.scheduler.drafts = {};
  EXPECT_GT(expect_plain_replies(options, DraftSource::NgramMap).calls, 0U);
}

TEST_P(Drafting, ASecondModelChangesNothing) {
  for (const std::string& name : {GetParam(), std::string("qwen2")}) {
    ServiceOptions options = served_options();
    options.scheduler.drafts = {
        .ngram_map = false, .shared_table = false, .most_tokens = 5, .weighs_cost = false};
    options.draft_model = std::make_shared<ModelFiles>(tiny_model(name));
    EXPECT_GT(expect_plain_replies(options, DraftSource::Model).drafted, 1000U);
    if (name != GetParam()) continue;
    // A model that drafts for itself is always right, also after a prompt of several steps.
    Service service(tiny_model(name), options);
    const DraftCounts counts = ask(service, {.prompt = random_prompt(1100, 1),
                                             .sampling = {.temperature = 0},
                                             .max_tokens = 61,
                                             .ignore_eos = true})
                                   .timings()
                                   .drafts[DraftSource::Model];
    EXPECT_EQ(std::pair(counts.drafted, counts.accepted), std::pair(size_t{50}, size_t{50}));
  }
}

TEST_P(Drafting, StopStringsAndLimitsInsideADraftLeaveTheCacheRight) {
  Request request = scored_request(random_prompt(50, 1), 120);
  request.sampling = {.top_p = 1, .min_p = 0, .temperature = 5};
  keep_to("abcdfgijkl", plain, request);
  const std::string text = ask(plain, request).choices[0].message.content;
  for (size_t cut = 60; cut < 66; ++cut) {
    ServiceOptions options = served_options();
    options.engine.spare_cache_bytes = 1 << 20;
    Service service(tiny_model(GetParam()), options);
    ask(service, request);  // the shared table now drafts all of it
    Request shorter = request;
    if (cut % 2 == 0) shorter.stop_strings = {text.substr(cut, 6)};
    if (cut % 2 == 1) shorter.max_tokens = cut;
    const Transcript transcript = ask(service, shorter);
    EXPECT_EQ(transcript.choices[0].message.content, text.substr(0, cut));
    EXPECT_EQ(transcript.choices[0].finished.reason, cut % 2 == 0 ? Finish::StopString : Finish::TokenLimit);
    EXPECT_TRUE(transcript.tokens() == ask(plain, shorter).tokens());
    EXPECT_GT(transcript.timings().drafts[DraftSource::SharedTable].accepted, 30U);

    std::vector<Token> next = random_prompt(50, 1);
    for (const ScoredToken& token : transcript.tokens()) next.push_back(token.token);
    const Transcript continued = ask(service, scored_request(next));
    EXPECT_EQ(continued.timings().prompt_tokens, 1U);
    EXPECT_TRUE(continued.tokens() == ask(plain, scored_request(next)).tokens());
  }
}

INSTANTIATE_TEST_SUITE_P(Models, Drafting, ::testing::ValuesIn(kCacheKinds),
                         [](const auto& test) { return test.param; });

using DraftHead = Drafting;

TEST_P(DraftHead, ChangesNothing) {
  ServiceOptions options = served_options();
  options.scheduler.drafts = {
      .ngram_map = false, .shared_table = false, .most_tokens = 3, .weighs_cost = false};
  EXPECT_GT(expect_plain_replies(options, DraftSource::Model).drafted, 1000U);
}

INSTANTIATE_TEST_SUITE_P(Models, DraftHead, ::testing::Values("qwen35"),
                         [](const auto& test) { return test.param; });

TEST(DraftModel, NeedsTheSameVocabulary) {
  const TemporaryFolder folder;
  std::filesystem::copy(fixture("models/llama"), folder.path());
  std::string vocabulary = read_file(folder.path() / "tokenizer.json");
  for (const std::string_view pair : {"AB", "CD"}) {
    std::swap(vocabulary[vocabulary.find(fmt::format("\"{}\":", pair[0])) + 1],
              vocabulary[vocabulary.find(fmt::format("\"{}\":", pair[1])) + 1]);
  }
  folder.write("tokenizer.json", vocabulary);
  ServiceOptions options = served_options();
  options.draft_model = std::make_shared<ModelFiles>(open_model(folder.path()));
  EXPECT_THAT([&] { const Service service(tiny_model("llama"), options); }, FailsWith("another vocabulary"));
}

}  // namespace
}  // namespace hearth::testing
