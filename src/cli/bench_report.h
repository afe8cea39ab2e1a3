#pragma once

#include <string>
#include <vector>

#include "engine/timing.h"

namespace hearth {

// Prints benchmark results as they come, under llama-bench's keys.
class BenchReport {
 public:
  explicit BenchReport(std::string format);  // md, json, jsonl or csv

  void add(const std::string& filename, const Engine& engine, const EngineOptions& options,
           const Workload& workload, const Ceiling& ceiling, const Measurement& measurement);
  void finish() const;

 private:
  std::string format_;
  size_t rows_ = 0;
};

// Prints a measurement's time by kind of op, the largest first, to stderr.
void print_profile(const Plan& plan, const Measurement& measurement);

}  // namespace hearth
