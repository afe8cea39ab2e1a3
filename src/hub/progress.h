#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace hearth::hub {

// Shows one download on stderr: a bar on a terminal, and otherwise one line. Small files show nothing.
class Progress {
 public:
  Progress(const std::string& name, uint64_t done, uint64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(uint64_t done);

 private:
  using Clock = std::chrono::steady_clock;

  uint64_t done_at_start_;
  uint64_t total_;
  bool has_bar_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_ = {};
};

}  // namespace hearth::hub
