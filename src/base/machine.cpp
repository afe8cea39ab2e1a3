#include "base/machine.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <vector>

namespace hearth {
namespace {

namespace fs = std::filesystem;

// The rest of the first line that starts with `label`; empty if there is none, or no such file.
std::string line_after(const fs::path& path, std::string_view label = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) return line.substr(label.size());
  }
  return {};
}

std::optional<size_t> number_after(const fs::path& path, std::string_view label = "") {
  size_t number = 0;
  if (std::istringstream(line_after(path, label)) >> number) return number;
  return std::nullopt;
}

// This process's control group (version 2) and its ancestors, any of which may set a limit.
std::vector<fs::path> control_groups() {
  std::vector<fs::path> groups = {"/sys/fs/cgroup"};
  for (const fs::path& part : fs::path(line_after("/proc/self/cgroup", "0::")).relative_path()) {
    groups.push_back(groups.back() / part);
  }
  return groups;
}

}  // namespace

size_t usable_cores() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::set<size_t> cores;  // each by its first hardware thread
  for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const std::string siblings =
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu);
    cores.insert(number_after(siblings).value_or(cpu));
  }
  size_t count = cores.size();
  for (const fs::path& group : control_groups()) {
    size_t quota = 0;
    size_t period = 0;
    if (std::ifstream(group / "cpu.max") >> quota >> period)
      count = std::min(count, (quota + period - 1) / period);
  }
  return std::max<size_t>(count, 1);
}

size_t available_memory() {
  constexpr size_t kKiB = 1024;
  size_t available = number_after("/proc/meminfo", "MemAvailable:").value_or(SIZE_MAX / kKiB) * kKiB;
  const auto cap = [&](size_t limit, size_t used) {
    available = std::min(available, limit - std::min(limit, used));
  };
  for (const fs::path& group : control_groups()) {
    if (const auto limit = number_after(group / "memory.max")) {
      cap(*limit, number_after(group / "memory.stat", "anon ").value_or(0));
    }
  }
  for (const auto& [resource, label] : {std::pair{RLIMIT_DATA, "VmData:"}, {RLIMIT_AS, "VmSize:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      cap(limit.rlim_cur, number_after("/proc/self/status", label).value_or(0) * kKiB);
    }
  }
  return available;
}

void raise_open_file_limit() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

std::string processor_name() { return line_after("/proc/cpuinfo", "model name\t: "); }

std::string format_bytes(size_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1 << 20);
  if (mebibytes < 1) return fmt::format("{:.1f} KiB", mebibytes * 1024);
  return mebibytes < 1024 ? fmt::format("{:.1f} MiB", mebibytes)
                          : fmt::format("{:.2f} GiB", mebibytes / 1024);
}

}  // namespace hearth
