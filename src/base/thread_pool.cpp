#include "base/thread_pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstring>

#include "base/error.h"

namespace hearth {
namespace {

// Long enough to bridge sampling between two steps.
constexpr std::chrono::microseconds kSpinTime{1000};
// After this, a spinning thread offers its core to any other that wants it.
constexpr std::chrono::microseconds kGreedyTime{50};
constexpr std::chrono::milliseconds kTimeBetweenLooks{2};
// Stacks count against memory limits, and the default of 8 MiB adds up on many cores.
constexpr size_t kStackBytes = size_t{1} << 20;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

void ThreadPool::Signal::add(uint32_t amount) {
  value += amount;
  if (sleepers != 0) syscall(SYS_futex, &value, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

uint32_t ThreadPool::Signal::await_change(uint32_t seen) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    for (int spin = 0; spin < 64; ++spin) {
      if (const uint32_t now = value; now != seen) return now;
      relax();
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kSpinTime) {
      ++sleepers;
      syscall(SYS_futex, &value, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
      --sleepers;
    } else if (waited > kGreedyTime) {
      sched_yield();
    }
  }
}

ThreadPool::ThreadPool(size_t threads) : shares_(threads) {
  workers_.reserve(threads);
  shares_[0].core = sched_getcpu();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  // Signals go to the program's own threads, where they can interrupt a read.
  sigset_t blocked;
  sigfillset(&blocked);
  pthread_attr_setsigmask_np(&attributes, &blocked);
  int status = 0;
  for (size_t thread = 1; thread < threads && status == 0; ++thread) {
    shares_[thread].pool = this;
    pthread_t worker{};
    status = pthread_create(&worker, &attributes, serve, &shares_[thread]);
    if (status == 0) workers_.push_back(worker);
  }
  pthread_attr_destroy(&attributes);
  if (status != 0) {
    stop();
    fail("cannot start {} threads: {}; ask for fewer with -t", threads, std::strerror(status));
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  started_.add(1);
  for (const pthread_t worker : workers_) pthread_join(worker, nullptr);
}

// Linux can leave two busy threads on one core for a second while another core idles. A worker that finds
// itself beside another thread of the pool therefore moves, but it is not pinned: the system may move it
// again.
void ThreadPool::find_free_core(size_t thread) {
  const int current = sched_getcpu();
  shares_[thread].core = current;
  const auto is_here = [&](const Share& other) { return other.core == current; };
  cpu_set_t allowed;
  if (std::none_of(shares_.begin(), shares_.begin() + thread, is_here) ||
      sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t unused = allowed;
  for (const Share& share : shares_) CPU_CLR(share.core, &unused);
  if (sched_setaffinity(0, sizeof unused, &unused) != 0) return;
  sched_setaffinity(0, sizeof allowed, &allowed);
  shares_[thread].core = sched_getcpu();
}

void* ThreadPool::serve(void* share) {
  const auto* own = static_cast<const Share*>(share);
  ThreadPool& pool = *own->pool;
  const size_t thread = own - pool.shares_.data();
  std::chrono::steady_clock::time_point next_look;
  for (uint32_t seen = 0; !pool.stopping_;) {
    if (const auto now = std::chrono::steady_clock::now(); now >= next_look) {
      pool.find_free_core(thread);
      next_look = now + kTimeBetweenLooks;
    }
    seen = pool.started_.await_change(seen);
    pool.work(thread);
  }
  return nullptr;
}

void ThreadPool::run(size_t units, const void* context, Function function) {
  if (units <= 1 || workers_.empty()) {
    for (size_t unit = 0; unit < units; ++unit) function(context, unit, 0);
    return;
  }
  if (const int core = sched_getcpu(); shares_[0].core != core) shares_[0].core = core;
  function_ = function;
  context_ = context;
  const uint32_t goal = finished_.value + units;
  for (size_t thread = 0; thread < threads(); ++thread) {
    const auto edge = [&](size_t index) { return (units * index + threads() - 1) / threads(); };
    shares_[thread].range.store(edge(thread) | edge(thread + 1) << 32, std::memory_order_release);
  }
  started_.add(1);
  work(0);
  for (uint32_t seen = finished_.value; seen != goal;) seen = finished_.await_change(seen);
}

// A thread may come here late, during a later loop. That is sound: it reads the function only while it holds
// a unit, and a loop cannot end until that unit is counted.
void ThreadPool::work(size_t thread) {
  uint32_t done = 0;
  for (size_t offset = 0; offset < threads(); ++offset) {
    std::atomic<uint64_t>& range = shares_[(thread + offset) % threads()].range;
    const bool own = offset == 0;
    for (uint64_t seen = range; static_cast<uint32_t>(seen) < seen >> 32;) {
      if (!range.compare_exchange_weak(seen, own ? seen + 1 : seen - (uint64_t{1} << 32))) continue;
      function_(context_, own ? static_cast<uint32_t>(seen) : (seen >> 32) - 1, thread);
      ++done;
      seen = range;
    }
  }
  if (done != 0) finished_.add(done);
}

}  // namespace hearth
