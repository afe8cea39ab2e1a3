#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "draft/drafter.h"

namespace hearth {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Tokens = std::vector<Token>;

Tokens counting(Token first, size_t count) {
  Tokens tokens(count);
  std::iota(tokens.begin(), tokens.end(), first);
  return tokens;
}

Tokens joined(std::initializer_list<Tokens> parts) {
  Tokens all;
  for (const Tokens& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Token next_after(const Tokens& tokens) {
  NgramMap map;
  map.update(tokens);
  const std::optional<NgramMap::Match> match = map.find();
  return match ? tokens[match->position] : -1;
}

Tokens drafted(Drafter& drafter, const Tokens& tokens, size_t most = 3) {
  drafter.advance(tokens, most);
  Tokens result;
  for (const Draft::Guess& guess : drafter.draft().guesses) result.push_back(guess.token);
  return result;
}

TEST(NgramMap, TakesTheLongestMatchThenTheMostFrequentThenTheLatest) {
  EXPECT_EQ(next_after({1, 2, 3, 10, 0, 2, 3, 11, 1, 2, 3}), 10);
  EXPECT_EQ(next_after({2, 3, 10, 4, 2, 3, 10, 5, 2, 3, 11, 6, 2, 3}), 10);
  EXPECT_EQ(next_after({2, 3, 10, 4, 2, 3, 11, 6, 2, 3}), 11);
  EXPECT_EQ(next_after({1, 2, 3, 4, 2}), -1);
}

TEST(NgramMap, AfterAnyEditsItFindsWhatAFreshMapFinds) {
  std::mt19937 random(1);
  NgramMap map;
  Tokens tokens;
  size_t matches = 0;
  for (size_t turn = 0; turn < 300; ++turn) {
    tokens.resize(tokens.size() - random() % std::min<size_t>(tokens.size() + 1, 40));
    for (size_t count = random() % 50; count > 0; --count) tokens.push_back(static_cast<Token>(random() % 5));
    map.update(tokens);
    for (size_t count = random() % 4; count > 0; --count)
      map.push(tokens.emplace_back(static_cast<Token>(random() % 5)));
    NgramMap fresh;
    fresh.update(tokens);
    const NgramMap::Match match = map.find().value_or(NgramMap::Match());
    ASSERT_EQ(match.length, fresh.find().value_or(NgramMap::Match()).length) << turn;
    ASSERT_TRUE(
        std::equal(tokens.end() - match.length, tokens.end(), &tokens[match.position - match.length]));
    matches += match.length > 0 ? 1 : 0;
  }
  EXPECT_GT(matches, 250U);
}

TEST(NgramMap, WorkIsInProportionToWhatChanged) {
  NgramMap map;
  map.update(joined({counting(0, 50'000), counting(60'000, 30)}));
  EXPECT_EQ(map.update(joined({counting(0, 50'000), counting(70'000, 12)})), 42U);
}

TEST(Drafter, RemovedReasoningIsNeverDrafted) {
  const Tokens prompt = counting(0, 200);
  const Tokens reasoning = counting(1000, 50);
  const Tokens answer = counting(2000, 50);
  DraftMemory memory({});
  Drafter first = memory.begin(0, prompt);
  first.advance(prompt, 3);
  EXPECT_THAT(drafted(first, joined({prompt, reasoning, counting(1000, 20)})), ElementsAre(1020, 1021, 1022));
  first.advance(joined({prompt, reasoning, counting(1000, 20), answer}), 0);
  memory.end(std::move(first), answer);

  Tokens tokens = joined({prompt, answer, counting(3000, 10)});
  Drafter second = memory.begin(0, tokens);
  for (const Token token : reasoning) {
    tokens.push_back(token);
    ASSERT_THAT(drafted(second, tokens), IsEmpty());
  }
  EXPECT_THAT(drafted(second, joined({tokens, counting(100, 20)})), ElementsAre(120, 121, 122));
}

TEST(Drafter, TheSharedTableServesOtherRequestsOfTheSameScopeOnly) {
  DraftMemory memory({});
  memory.end(memory.begin(1, counting(0, 10)), counting(500, 100));
  const Tokens tokens = joined({counting(20, 10), counting(500, 15)});
  Drafter same = memory.begin(1, tokens);
  EXPECT_THAT(drafted(same, tokens), ElementsAre(515, 516, 517));
  EXPECT_EQ(same.draft().source, DraftSource::SharedTable);
  Drafter other = memory.begin(2, tokens);
  EXPECT_THAT(drafted(other, tokens), IsEmpty());
}

TEST(Drafter, CountsOnlyWhatWasChecked) {
  DraftMemory memory({});
  const Tokens tokens = joined({counting(0, 100), counting(0, 30)});
  Drafter drafter = memory.begin(0, tokens);
  drafter.advance(tokens, 10);
  drafter.draft().length = 6;
  drafter.advance(joined({tokens, {30, 31, 32, 33, 999}}), 0);
  const DraftCounts counts = drafter.statistics()[DraftSource::NgramMap];
  EXPECT_EQ(std::tuple(counts.calls, counts.drafted, counts.accepted), std::tuple(1U, 6U, 4U));
}

size_t length_for(float chance, double row_share, size_t companions = 0) {
  StepCost cost;
  for (size_t step = 0; step < 400; ++step) {
    const auto rows = static_cast<double>(1 + step * 7 % 24);
    cost.observe(rows, 0.02 * (1 + row_share * rows));
  }
  std::vector<Draft> drafts(1 + companions);
  for (size_t at = 0; at < 48; ++at) drafts[0].guesses.push_back({0, 0, drafts[0].last_chance() * chance});
  std::vector<Draft*> pointers(drafts.size());
  std::ranges::transform(drafts, pointers.begin(), [](Draft& draft) { return &draft; });
  choose_lengths(pointers, 63, {}, cost);
  return drafts[0].length;
}

TEST(Policy, LengthFollowsAcceptanceAndTheMeasuredCostOfARow) {
  EXPECT_EQ(length_for(0.995F, 0.05), 48U);
  EXPECT_THAT(length_for(0.7F, 0.05), ::testing::AllOf(::testing::Ge(4U), ::testing::Le(7U)));
  EXPECT_EQ(length_for(0.7F, 1), 1U);
  EXPECT_EQ(length_for(0.3F, 1), 0U);
  EXPECT_GT(length_for(0.4F, 0.05), 0U);
  EXPECT_EQ(length_for(0.4F, 0.05, 30), 0U);
}

TEST(Policy, AcceptanceFollowsRecentTokens) {
  Acceptance acceptance;
  const Evidence evidence = match_evidence(DraftSource::NgramMap, 4, false);
  for (size_t count = 0; count < 100; ++count) acceptance.record(evidence, true);
  EXPECT_GT(acceptance.chance(evidence), 0.9F);
  for (size_t count = 0; count < 60; ++count) acceptance.record(evidence, false);
  EXPECT_LT(acceptance.chance(evidence), 0.2F);
}

}  // namespace
}  // namespace hearth
