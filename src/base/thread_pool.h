#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace hearth {

// Runs loops on several threads, the caller among them, without allocating.
//
// A loop ends when its units are done, not when every thread has arrived, so a thread that has lost its core
// holds nobody up unless it is inside a unit. Idle threads spin briefly and then sleep.
class ThreadPool {
 public:
  explicit ThreadPool(size_t threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  size_t threads() const { return shares_.size(); }

  // Calls work(unit, thread) once for each unit. Each thread walks forward through its own run of units,
  // which keeps its memory reads sequential, and then takes from the ends of the others'. `work` must not
  // throw.
  template <class Work>
  void for_each(size_t units, const Work& work) {
    run(units, &work, [](const void* context, size_t unit, size_t thread) {
      (*static_cast<const Work*>(context))(unit, thread);
    });
  }

 private:
  using Function = void (*)(const void* context, size_t unit, size_t thread);

  // A counter that one side changes and the other waits on.
  struct alignas(64) Signal {
    std::atomic<uint32_t> value = 0;
    std::atomic<uint32_t> sleepers = 0;
    void add(uint32_t amount);
    uint32_t await_change(uint32_t seen);
  };

  struct alignas(64) Share {
    std::atomic<uint64_t> range = 0;  // units not yet taken: the first in the low half, the end in the high
    ThreadPool* pool = nullptr;
    alignas(64) std::atomic<int> core = -1;  // where its thread last ran
  };

  void run(size_t units, const void* context, Function function);
  void work(size_t thread);

  void find_free_core(size_t thread);
  void stop();
  static void* serve(void* share);

  Signal started_;
  Signal finished_;
  std::vector<Share> shares_;
  std::vector<pthread_t> workers_;
  Function function_ = nullptr;
  const void* context_ = nullptr;
  std::atomic<bool> stopping_ = false;
};

}  // namespace hearth
