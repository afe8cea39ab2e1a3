#include <cstring>
#include <random>

#include "base/file.h"
#include "base/hash.h"
#include "base/token_span.h"
#include "cache/cache_folder.h"
#include "support/files.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;
using Tokens = std::vector<Token>;

constexpr size_t kPageBytes = kPagePositions * sizeof(uint64_t);
constexpr size_t kStateBytes = 1024;
constexpr size_t kWindow = 40;

struct Shape {
  const char* name;
  PerKind page_bytes;
};
constexpr Shape kShapes[] = {{"dense", {kPageBytes, 0, 0}},
                             {"window", {kPageBytes, kPageBytes, 0}},
                             {"only_window", {0, kPageBytes, 0}},
                             {"hybrid", {kPageBytes, 0, kStateBytes}}};

Tokens run_of(Token token, size_t count, Tokens before = {}) {
  before.resize(before.size() + count, token);
  return before;
}

// Stands in for a model: what it keeps for a position, and its state, is a hash of all tokens up to there.
class Cache : public ::testing::TestWithParam<Shape> {
 protected:
  void make(size_t pages) {
    tree.reset();
    memory = std::make_unique<CacheMemory>(
        GetParam().page_bytes, GetParam().page_bytes[kWindowPages] == 0 ? 0 : kWindow, pages * kPageBytes);
    tree = std::make_unique<PrefixTree>(*memory);
  }

  static uint64_t hash_of(const Sequence& sequence, size_t length) {
    return hash_bytes(bytes_of(sequence.tokens().first(length)));
  }
  static uint64_t& slot(char* page, size_t position) {
    return reinterpret_cast<uint64_t*>(page)[position % kPagePositions];
  }

  bool append(Sequence& sequence, std::span<const Token> tokens) {
    sequence.slide_window();
    while (const size_t lacking = memory->lacking_bytes(sequence.missing_pages(tokens.size()))) {
      if (!tree->evict(lacking, false) && !tree->evict(lacking, true)) return false;
    }
    memory->prepare(sequence.missing_pages(tokens.size()));
    std::vector<PageCopy> copies;
    const hearth::Run run = sequence.extend(tokens, copies);
    for (const PageCopy& copy : copies) std::memcpy(copy.to, copy.from, copy.bytes);
    const size_t end = sequence.tokens().size();
    for (size_t position = end - tokens.size(); position < end; ++position) {
      for (const auto pages : {run.pages, run.window_pages}) {
        if (!pages.empty()) slot(pages[page_of(position)], position) = hash_of(sequence, position + 1);
      }
    }
    if (run.state != nullptr) slot(run.state, 0) = hash_of(sequence, end);
    return true;
  }

  void expect_intact(const Sequence& sequence) {
    const size_t end = sequence.tokens().size();
    const Checkpoint checkpoint = sequence.checkpoint(Holder::User);
    const auto expect_from = [&](const PageTable& table, size_t begin) {
      for (size_t position = begin; position < end && table.page_bytes() != 0; ++position) {
        ASSERT_TRUE(page_of(position) >= table.first() && page_of(position) < table.end());
        ASSERT_EQ(slot(table.held()[page_of(position) - table.first()], position),
                  hash_of(sequence, position + 1));
      }
    };
    expect_from(sequence.pages(), 0);
    expect_from(checkpoint.window_pages, end + 1 - std::min(end + 1, kWindow));
    if (checkpoint.state.page_bytes() == 0 || end == 0) return;
    ASSERT_EQ(slot(checkpoint.state.held()[0], 0), hash_of(sequence, end));
  }

  // Computes what the tree lacks of `tokens` and stores them. Returns how many it had.
  size_t serve(const Tokens& tokens, uint64_t scope = 0) {
    Sequence sequence(*memory, 0);
    const size_t resumed = tree->resume(scope, tokens, tokens.size(), sequence).resumed;
    expect_intact(sequence);
    for (size_t at = resumed; at < tokens.size(); at += 50) {
      EXPECT_TRUE(append(sequence, std::span(tokens).subspan(at, std::min<size_t>(50, tokens.size() - at))));
    }
    tree->store(scope, sequence);
    return resumed;
  }

  void save(size_t most_bytes = SIZE_MAX / 2, uint64_t stamp = 1) {
    CacheFolder(path, most_bytes, stamp).save_all(*tree);
  }
  void restart(size_t pages = 1000, uint64_t stamp = 1) {
    make(pages);
    CacheFolder(path, SIZE_MAX / 2, stamp).load(*tree, *memory);
  }
  std::vector<fs::path> files() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::directory_iterator(path)) {
      if (entry.path().extension() == ".kv") found.push_back(entry.path());
    }
    return found;
  }

  testing::TemporaryFolder folder;
  fs::path path = folder.path() / "cache";
  std::unique_ptr<CacheMemory> memory;
  std::unique_ptr<PrefixTree> tree;
};

TEST_P(Cache, RandomOperationsKeepEveryPageRightAndLeakNone) {
  for (uint32_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    make(seed % 2 == 0 ? 60 : 400);
    std::vector<Tokens> stored = {{}};
    std::vector<Sequence> sequences;
    while (sequences.size() < 4) sequences.emplace_back(*memory, 0);
    size_t resumed = 0;
    for (size_t turn = 0; turn < 1200; ++turn) {
      const size_t index = random() % sequences.size();
      Sequence& sequence = sequences[index];
      Tokens tokens(1 + random() % (turn % 2 == 0 ? 8 : 150));
      for (Token& token : tokens) token = static_cast<Token>(random() % 2);
      const size_t action = random() % 20;
      if (action < 8) {
        if (sequence.tokens().size() > 400 || !append(sequence, tokens)) sequence.truncate(0);
      } else if (action < 12) {
        tree->store(index / 3, sequence);
        stored.emplace_back(sequence.tokens().begin(), sequence.tokens().end());
      } else if (action < 16) {
        const Tokens& earlier = stored[stored.size() - 1 - random() % std::min<size_t>(stored.size(), 12)];
        const size_t kept = action < 14 ? earlier.size() : random() % (earlier.size() + 1);
        tokens.insert(tokens.begin(), earlier.data(), earlier.data() + kept);
        const PrefixTree::Match match = tree->resume(index / 3, tokens, tokens.size() - 1, sequence);
        ASSERT_EQ(common_prefix(sequence.tokens(), tokens), match.resumed);
        ASSERT_TRUE(memory->needs_checkpoints() ||
                    match.resumed == std::min(match.common, tokens.size() - 1));
        resumed += match.resumed;
      } else if (action == 16) {
        sequence.truncate(random() % (sequence.tokens().size() + 1));
      } else if (action == 17) {
        sequence.fork(sequences[(index + 1) % sequences.size()]);
      } else if (turn % 4 == 0) {
        tree->evict(random() % 1000, action == 18);
      }
      ASSERT_NO_FATAL_FAILURE(expect_intact(sequence));
      ASSERT_LE(memory->used_bytes(), memory->capacity_bytes());
    }
    EXPECT_GT(resumed, 2000U);
    sequences.clear();
    EXPECT_EQ(memory->pinned_bytes(), 0U);
    save();
    restart();
    for (size_t index = stored.size() - 30; index < stored.size(); ++index) serve(stored[index]);
    while (tree->evict(1, false)) {
    }
    EXPECT_EQ(memory->used_bytes(), 0U);
    EXPECT_EQ(tree->nodes(), 0U);
  }
}

TEST_P(Cache, ScopesShareNothing) {
  make(100);
  serve(run_of(1, 100), 7);
  EXPECT_EQ(serve(run_of(1, 110), 8), 0U);
  EXPECT_EQ(serve(run_of(1, 110), 7), 100U);
}

TEST_P(Cache, ShortSideRequestsDoNotEvictALongConversation) {
  make(130);
  const Tokens header = run_of(1, 200);
  Tokens conversation = run_of(2, 1800, header);
  serve(conversation);
  for (Token turn = 0; turn < 5; ++turn) {
    // Together they would fill the memory several times.
    for (Token side = 0; side < 60; ++side)
      serve(run_of(100 + 60 * turn + side, 40, side % 2 == 0 ? Tokens() : header));
    const size_t known = conversation.size();
    conversation = run_of(3 + turn, 50, conversation);
    ASSERT_EQ(serve(conversation), known) << turn;
  }
}

TEST_P(Cache, AnAbandonedConversationGivesWayInTheEnd) {
  make(GetParam().page_bytes[kFullPages] == 0 ? 20 : 60);
  serve(run_of(1, 1400));
  for (Token side = 0; side < 1000; ++side) serve(run_of(100 + side, 100));
  EXPECT_LT(serve(run_of(1, 1400)), 700U);
}

TEST_P(Cache, AFolderRestoresTheTreeAndOnlyItsOwnerReadsIt) {
  make(1000);
  serve(run_of(1, 2500));
  serve(run_of(2, 30, run_of(1, 1500)), 0);
  serve(run_of(3, 70), 9);
  save();
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  for (const auto& entry : fs::directory_iterator(path)) {
    EXPECT_EQ(entry.status().permissions(), fs::perms::owner_read | fs::perms::owner_write);
  }
  restart();
  EXPECT_EQ(serve(run_of(1, 2510)), 2500U);
  EXPECT_EQ(serve(run_of(2, 40, run_of(1, 1500))), 1530U);
  EXPECT_EQ(serve(run_of(3, 70)), 0U);
  EXPECT_EQ(serve(run_of(3, 70), 9), 70U);
  restart(1000, 2);
  EXPECT_EQ(tree->nodes(), 0U);
}

TEST_P(Cache, DamagedFilesAreIgnoredAndWrittenAgain) {
  make(1000);
  serve(run_of(1, 1100));
  save();
  for (const fs::path& file : files()) {
    const std::string whole = read_file(file);
    std::vector<std::string> damaged = {"", whole.substr(0, 50), whole.substr(0, whole.size() - 1),
                                        whole + "x"};
    for (size_t at = 0; at < whole.size(); at += at < 104 ? 8 : whole.size() / 3)
      ++damaged.emplace_back(whole)[at];
    for (const std::string& bytes : damaged) {
      folder.write("cache/" + file.filename().string(), bytes);
      ::testing::internal::CaptureStderr();
      restart();
      EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr("ignoring"));
      EXPECT_LT(serve(run_of(1, 1100)), 1100U);
    }
    save();
    restart();
    EXPECT_EQ(serve(run_of(1, 1100)), 1100U);
  }
}

TEST_P(Cache, AFolderStaysUnderItsLimitWithTheLatestEntriesAndLeavesOtherFilesAlone) {
  constexpr size_t kLimit = 20'000;
  folder.write("cache/notes.txt", "mine");
  for (const uint64_t stamp : {2, 1}) {
    make(1000);
    for (Token token = 0; token < 20; ++token) serve(run_of(token, 300));
    save(kLimit, stamp);
    size_t bytes = 0;
    for (const fs::path& file : files()) bytes += fs::file_size(file);
    EXPECT_LE(bytes, kLimit);
  }
  EXPECT_EQ(read_file(path / "notes.txt"), "mine");
  restart();
  EXPECT_EQ(serve(run_of(19, 300)), 300U);
  EXPECT_EQ(serve(run_of(0, 300)), 0U);
  restart(20);
  EXPECT_LE(memory->used_bytes(), memory->capacity_bytes());
}

INSTANTIATE_TEST_SUITE_P(Shapes, Cache, ::testing::ValuesIn(kShapes),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace hearth
