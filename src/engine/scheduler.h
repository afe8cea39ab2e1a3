#pragma once

#include <memory>
#include <vector>

#include "engine/engine.h"
#include "engine/job.h"

namespace hearth {

// Runs jobs on a thread of its own, many in each step, over one prefix tree. When memory is short a job waits
// or is parked; it never fails for another's sake. Any thread may call it.
class Scheduler {
 public:
  // The engines are the scheduler's alone until that ends. `draft_engine` has a smaller model with the same
  // tokens, and as many step rows and outputs.
  Scheduler(Engine& engine, const SchedulerOptions& options, Engine* draft_engine = nullptr);
  // Ends what is left as cancelled, and saves the cache.
  ~Scheduler();

  // The jobs have one prompt, which the first of them reads for all.
  void submit(std::vector<Job> jobs);

  Counters counters() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace hearth
