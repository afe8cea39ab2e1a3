#include "sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "formats/model_files.h"
#include "support/files.h"

namespace hearth {
namespace {

using testing::FailsWith;
using Logits = std::vector<float>;
using Shares = std::map<Token, double>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The filters done the plain way, one after another over a full sort.
Shares reference_shares(const Logits& logits, const SamplingOptions& options) {
  std::vector<Token> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Token a, Token b) { return logits[a] > logits[b]; });
  const auto weight = [&](Token token) { return std::exp(double{logits[token]} - logits[order[0]]); };

  if (options.top_k > 0) order.resize(std::min<size_t>(order.size(), options.top_k));
  double total = 0;
  for (const Token token : order) total += weight(token);
  size_t kept = 1;
  for (double sum = 1; kept < order.size() && sum < options.top_p * total;) sum += weight(order[kept++]);
  while (weight(order[kept - 1]) < options.min_p) --kept;

  Shares shares;
  total = 0;
  for (size_t i = 0; i < kept; ++i)
    total += shares[order[i]] = std::pow(weight(order[i]), 1 / options.temperature);
  for (auto& [token, share] : shares) share /= total;
  return shares;
}

Shares drawn_shares(Logits logits, const SamplingOptions& options, size_t draws) {
  Sampler sampler(options, logits.size());
  const std::vector<Token> history(draws);
  Shares shares;
  for (size_t i = 0; i < draws; ++i)
    shares[sampler.sample(logits, std::span(history).first(i))] += 1.0 / draws;
  return shares;
}

Token likeliest(Logits logits, SamplingOptions options, const std::vector<Token>& history = {}) {
  options.temperature = 0;
  return Sampler(options, logits.size()).sample(logits, history);
}

TEST(Sampler, DrawsFromTheSameDistributionAsAFullSort) {
  constexpr size_t kDraws = 3000;
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, 2);
  for (int round = 0; round < 120; ++round) {
    Logits logits(std::array{1, 5, 64, 200, 1000}[round % 5]);
    // Whole numbers in some rounds, for ties.
    for (float& logit : logits) logit = round % 3 == 0 ? std::round(normal(random)) : normal(random);
    const SamplingOptions options{.top_k = std::array{0, 1, 3, 12, 40, 5000}[random() % 6],
                                  .top_p = std::array{0.0, 0.31, 0.93, 1.0}[random() % 4],
                                  .min_p = std::array{0.0, 0.0, 0.05, 0.4, 1.0}[random() % 5],
                                  .temperature = std::array{0.5, 1.0, 50.0}[random() % 3],
                                  .seed = random()};
    const Shares expected = reference_shares(logits, options);
    Shares drawn = drawn_shares(logits, options, kDraws);
    for (const auto& [token, share] : expected) {
      ASSERT_NEAR(drawn[token], share, 5 * std::sqrt(share / kDraws) + 2.0 / kDraws) << "round " << round;
    }
    ASSERT_EQ(drawn.size(), expected.size()) << "a filtered token was drawn in round " << round;
  }
}

TEST(Sampler, DrawDependsOnlyOnSeedAndPosition) {
  Logits logits(500);
  const std::vector<Token> history(20);
  const auto draws = [&](uint64_t seed, bool backwards) {
    Sampler sampler({.top_k = 0, .seed = seed}, logits.size());
    std::vector<Token> tokens(history.size());
    for (size_t i = 0; i < tokens.size(); ++i) {
      const size_t position = backwards ? tokens.size() - 1 - i : i;
      tokens[position] = sampler.sample(logits, std::span(history).first(position));
    }
    return tokens;
  };
  EXPECT_EQ(draws(7, false), draws(7, true));
  EXPECT_NE(draws(7, false), draws(8, false));
}

TEST(Sampler, PenalizesTheRecentTokens) {
  EXPECT_EQ(likeliest({3, 2}, {.repeat_penalty = 1.4}, {0, 0}), 0);  // once, however often it came
  EXPECT_EQ(likeliest({3, 2}, {.repeat_penalty = 1.6}, {0}), 1);
  EXPECT_EQ(likeliest({-2, -3}, {.repeat_penalty = 1.6}, {0}), 1);
  EXPECT_EQ(likeliest({3, 2}, {.presence_penalty = 0.6}, {0, 0}), 0);
  EXPECT_EQ(likeliest({3, 2}, {.presence_penalty = 1.1}, {0}), 1);
  EXPECT_EQ(likeliest({3, 2}, {.frequency_penalty = 0.6}, {0, 0}), 1);
  EXPECT_EQ(likeliest({3, 2, 0}, {.repeat_last_n = 2, .presence_penalty = 9}, {0, 2, 2}), 0);
  EXPECT_EQ(likeliest({3, 2, 0}, {.repeat_last_n = -1, .presence_penalty = 9}, {0, 2, 2}), 1);
  EXPECT_EQ(likeliest({3, 2}, {.repeat_last_n = 0, .presence_penalty = 9}, {0}), 0);
}

TEST(Sampler, BiasComesBeforePenaltiesAndCanBan) {
  EXPECT_EQ(likeliest({0, 3}, {.logit_bias = {{0, 4}}}), 0);
  EXPECT_EQ(likeliest({0, 3}, {.logit_bias = {{0, 4}}, .repeat_penalty = 2}, {0}), 1);
  EXPECT_EQ(likeliest({0, 3}, {.logit_bias = {{0, kInfinity}}}), 0);
  const SamplingOptions hot{.logit_bias = {{1, -kInfinity}}, .top_p = 1, .min_p = 0, .temperature = 1e35};
  EXPECT_FALSE(drawn_shares({0, 9, 0}, hot, 100).contains(1));
  EXPECT_THAT([] { likeliest({1}, {.logit_bias = {{0, -kInfinity}}}); }, FailsWith("bans every token"));
}

TEST(Sampler, RefusesLogitsThatAreNotFinite) {
  for (const float bad : {std::nanf(""), kInfinity, -kInfinity}) {
    for (const size_t at : {0, 70, 129}) {
      Logits logits(130);
      logits[at] = bad;
      EXPECT_THAT([&] { likeliest(logits, {.logit_bias = {{70, 1}}}); }, FailsWith("NaN or infinite"));
    }
  }
}

TEST(SamplingOptions, MeaninglessValuesAreNamed) {
  EXPECT_THAT([] { validate({.top_p = 95}, 9); }, FailsWith("top_p must be from 0 to 1, not 95"));
  EXPECT_THAT([] { validate({.repeat_penalty = 0}, 9); }, FailsWith("repeat_penalty"));
  EXPECT_THAT([] { validate({.temperature = std::nan("")}, 9); }, FailsWith("temperature"));
  EXPECT_THAT([] { validate({.logit_bias = {{9, 1}}}, 9); }, FailsWith("from 0 to 8"));
}

TEST(SamplingOptions, ComeFromTheGenerationConfig) {
  const testing::TemporaryFolder folder;
  const auto read = [&](const char* config) {
    folder.write("generation_config.json", config);
    return model_sampling(open_model(folder.path()));
  };
  const SamplingOptions options = read(R"({"temperature": 0.6, "top_k": 20, "top_p": null})");
  EXPECT_EQ(options.temperature, 0.6);
  EXPECT_EQ(options.top_k, 20);
  EXPECT_EQ(options.top_p, SamplingOptions{}.top_p);
  EXPECT_EQ(read(R"({"do_sample": false, "temperature": 0.6})").temperature, 0);
  EXPECT_THAT([&] { read(R"({"top_k": "many"})"); }, FailsWith("top_k in"));
}

}  // namespace
}  // namespace hearth
