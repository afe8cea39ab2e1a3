#pragma once

#include <condition_variable>
#include <mutex>

#include "base/thread_pool.h"

namespace hearth {

// The threads that the engines of one process take turns on, in the order in which they ask.
class SharedPool {
 public:
  class Turn {
   public:
    explicit Turn(SharedPool& shared) : shared_(shared) {
      std::unique_lock lock(shared.mutex_);
      const size_t ticket = shared.tickets_++;
      shared.turn_ended_.wait(lock, [&] { return shared.serving_ == ticket; });
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      const std::lock_guard lock(shared_.mutex_);
      ++shared_.serving_;
      shared_.turn_ended_.notify_all();
    }

    bool is_awaited() const {
      const std::lock_guard lock(shared_.mutex_);
      return shared_.tickets_ > shared_.serving_ + 1;
    }

   private:
    SharedPool& shared_;
  };

  explicit SharedPool(size_t threads) : pool_(threads) {}

  // Only the holder of a Turn may run loops on it.
  ThreadPool& pool() { return pool_; }

 private:
  ThreadPool pool_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  size_t tickets_ = 0;
  size_t serving_ = 0;
};

}  // namespace hearth
