#include "hub/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/terminal.h"

namespace hearth::hub {
namespace {

constexpr double kMegabyte = 1e6;
constexpr uint64_t kSmallFile = 10'000'000;
constexpr size_t kWidestBar = 40;
constexpr auto kRedraw = std::chrono::milliseconds(100);

}  // namespace

Progress::Progress(const std::string& name, uint64_t done, uint64_t total)
    : done_at_start_(done), total_(total) {
  if (total < kSmallFile) return;
  log_info(fmt::format("{} {} ({:.0f} MB)", done > 0 ? "resuming" : "downloading", name, total / kMegabyte));
  has_bar_ = is_terminal(stderr);
  update(done);
}

Progress::~Progress() {
  if (has_bar_) std::fputc('\n', stderr);
}

void Progress::update(uint64_t done) {
  const Clock::time_point now = Clock::now();
  if (!has_bar_ || (now - drawn_ < kRedraw && done < total_)) return;
  drawn_ = now;

  const double share = static_cast<double>(done) / total_;
  std::string figures = fmt::format(" {:3}%", static_cast<int>(share * 100));
  if (done > done_at_start_) {
    const double rate = (done - done_at_start_) / std::chrono::duration<double>(now - start_).count();
    const auto left = static_cast<uint64_t>((total_ - done) / rate);
    figures += fmt::format("  {:.1f} MB/s  {}:{:02} left", rate / kMegabyte, left / 60, left % 60);
  }
  // A line that wraps cannot be drawn over.
  const size_t columns = terminal_width(stderr) - 1;
  const size_t bar = std::min(kWidestBar, columns / 2);
  std::string line =
      fmt::format("[{:<{}}]{}", std::string(static_cast<size_t>(share * bar), '='), bar, figures);
  line.resize(columns, ' ');
  fmt::print(stderr, "\r{}", line);
}

}  // namespace hearth::hub
