#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <thread>

namespace hearth {
namespace {

TEST(ThreadPool, RunsEachUnitOnceAndEachThreadAlone) {
  for (const size_t threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    std::vector<size_t> by_thread(threads);
    size_t total = 0;
    for (size_t loop = 0; loop < 3000; ++loop) {
      std::vector<int> counts(loop % 41);
      pool.for_each(counts.size(), [&](size_t unit, size_t thread) {
        ++counts[unit];
        ++by_thread[thread];
      });
      ASSERT_EQ(counts, std::vector<int>(counts.size(), 1));
      total += counts.size();
    }
    for (const size_t count : by_thread) total -= count;
    EXPECT_EQ(total, 0);
  }
}

// Each unit waits for the other, so this ends only if a sleeping worker is woken, and wakes the caller in
// turn.
TEST(ThreadPool, WakesAfterSleeping) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> arrived = 0;
  pool.for_each(2, [&](size_t /*unit*/, size_t thread) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    if (thread == 1) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    ++arrived;
  });
  EXPECT_EQ(arrived, 4);
}

}  // namespace
}  // namespace hearth
