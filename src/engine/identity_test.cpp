// Same tokens in, same bits out: for every decoder, on every instruction set.
#include <atomic>
#include <cstring>
#include <new>
#include <random>

#include "cpu/instruction_sets.h"
#include "engine/engine.h"
#include "support/decoders.h"

namespace {

std::atomic<size_t> allocations = 0;

}  // namespace

// Sanitizers bring their own, so under them nothing is counted.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
#endif

namespace hearth {
namespace {

constexpr size_t kLength = 290;  // past the first span of attention

using Logits = std::vector<std::string>;  // the bytes for each position

class Identity : public ::testing::TestWithParam<const cpu::Kernels*> {
 protected:
  void SetUp() override { setenv("HEARTH_ISA", GetParam()->name, 1); }
  void TearDown() override { unsetenv("HEARTH_ISA"); }

  std::vector<Token> random_tokens(size_t count) {
    std::vector<Token> tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random() % 256);
    return tokens;
  }

  // Feeds `tokens` in steps whose sizes cycle through `chunks`, between the rows of `companions` other
  // sequences.
  Logits read(Engine& engine, Sequence& sequence, std::span<const Token> tokens,
              const std::vector<size_t>& chunks, size_t companions = 0) {
    std::vector<Sequence> others;
    while (others.size() < companions) others.push_back(engine.new_sequence());
    Logits logits;
    for (size_t step = 0; logits.size() < tokens.size(); ++step) {
      const size_t count = std::min(chunks[step % chunks.size()], tokens.size() - logits.size());
      const std::vector<Token> noise = random_tokens(8);
      std::vector<Feed> feeds;
      feeds.reserve(companions + 1);
      for (Sequence& other : others) feeds.push_back({&other, std::span(noise).subspan(random() % 8), 0});
      feeds.insert(feeds.begin() + step % (companions + 1),
                   {&sequence, tokens.subspan(logits.size(), count), count});
      engine.step(feeds);
      for (size_t row = 0; row < count; ++row) {
        logits.emplace_back(reinterpret_cast<const char*>(engine.logits(row).data()),
                            engine.logits(row).size_bytes());
      }
    }
    return logits;
  }

  std::mt19937 random{1};
};

TEST_P(Identity, ChunksCompanionsThreadsAndRewindingChangeNoBit) {
  const std::vector<Token> tokens = random_tokens(kLength);
  size_t variant = 0;
  for (const std::string& name : testing::decoders()) {
    const ModelFiles files = open_model(testing::fixture("models") / name);
    for (const bool quantized : {false, true}) {
      SCOPED_TRACE(name + (quantized ? " quantized" : ""));
      EngineOptions options{.threads = 1, .context = 2048, .step_rows = kLength, .step_outputs = kLength};
      if (quantized) {
        options.quant = std::array{TensorType::Q8_0, TensorType::Q4_0, TensorType::Q5_1}[variant % 3];
        options.key_bits = variant % 2 == 0 ? 8 : 4;
        options.value_bits = variant++ % 2 == 0 ? 4 : 8;
      }
      Engine single(files, options);
      Sequence first = single.new_sequence();
      const Logits whole = read(single, first, tokens, {kLength});
      ASSERT_NE(whole[1], whole[2]);

      options.threads = 3;
      Engine several(files, options);
      Sequence second = several.new_sequence();
      EXPECT_TRUE(read(several, second, tokens, {1, 33, 2, 5, 1, 64, 7}, 2) == whole);

      // Going back leaves stale keys in the pages; then one token at a time, as when generating.
      second.truncate(250);
      read(several, second, std::span(tokens).first(250).subspan(second.tokens().size()), {100});
      EXPECT_TRUE(read(several, second, std::span(tokens).subspan(250), {1}) ==
                  Logits(whole.begin() + 250, whole.end()));
    }
  }
}

TEST_P(Identity, ASteadyStepAllocatesNothing) {
  const std::vector<Token> tokens = random_tokens(40);
  for (const std::string& name : testing::decoders()) {
    const ModelFiles files = open_model(testing::fixture("models") / name);
    Engine engine(files, {.threads = 2, .context = 512, .quant = TensorType::Q8_0});
    Sequence reading = engine.new_sequence();
    Sequence generating = engine.new_sequence();
    const Feed feeds[] = {{&reading, tokens}, {&generating, std::span(tokens).first(1)}};
    const size_t before = allocations;
    for (size_t step = 0; step < 3; ++step) engine.step(feeds);
    EXPECT_EQ(allocations, before) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Sets, Identity, ::testing::ValuesIn(cpu::supported_kernels()),
                         [](const auto& test) { return std::string(test.param->name); });

}  // namespace
}  // namespace hearth
