#include "cli/bench_report.h"

#include <cmath>
#include <cstdio>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/json.h"
#include "base/machine.h"
#include "cpu/instruction_sets.h"
#include "engine/summary.h"

namespace hearth {
namespace {

double mean(const std::vector<double>& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

double deviation(const std::vector<double>& samples) {
  const double centre = mean(samples);
  double squares = 0;
  for (const double sample : samples) squares += (sample - centre) * (sample - centre);
  return samples.size() < 2 ? 0 : std::sqrt(squares / static_cast<double>(samples.size() - 1));
}

std::string test_name(const Workload& workload) {
  std::string name;
  if (workload.prompt != 0) name = fmt::format("pp{}", workload.prompt);
  if (workload.generate != 0) name += fmt::format("{}tg{}", name.empty() ? "" : "+", workload.generate);
  if (workload.depth != 0) name += fmt::format(" @ d{}", workload.depth);
  if (workload.streams != 1) name += fmt::format(" x {}", workload.streams);
  return name;
}

std::string dump(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void print_csv(const Json& record, bool with_header) {
  std::string header;
  std::string cells;
  for (const auto& [key, value] : record.get_ref<const Json::object_t&>()) {
    if (value.is_array()) continue;
    header += (header.empty() ? "" : ",") + key;
    cells += cells.empty() ? "\"" : ",\"";
    for (const char letter : value.is_string() ? value.get<std::string>() : dump(value)) {
      cells.append(letter == '"' ? 2 : 1, letter);
    }
    cells += '"';
  }
  fmt::print("{}{}\n", with_header ? header + "\n" : "", cells);
}

}  // namespace

BenchReport::BenchReport(std::string format) : format_(std::move(format)) {
  if (format_ != "md" && format_ != "json" && format_ != "jsonl" && format_ != "csv") {
    fail("-o must be md, json, jsonl or csv, not '{}'", format_);
  }
}

void BenchReport::add(const std::string& filename, const Engine& engine, const EngineOptions& options,
                      const Workload& workload, const Ceiling& ceiling, const Measurement& measurement) {
  const std::vector<double>& nanoseconds = measurement.nanoseconds;
  const double share = measurement.least_nanoseconds / mean(nanoseconds);
  const Summary summary = summarize(engine.model());
  const std::string model =
      fmt::format("{} {} {}", engine.model().architecture, format_parameters(summary.parameters),
                  type_info(summary.types[0].type).name);
  std::vector<double> rates = nanoseconds;
  for (double& rate : rates) rate = 1e9 * static_cast<double>(workload.timed_tokens()) / rate;
  const auto cache_type = [](size_t bits) {
    return bits == 16 ? std::string("f16") : fmt::format("q{}_0", bits);
  };
  const Json record = {{"build_commit", HEARTH_VERSION},
                       {"cpu_info", processor_name()},
                       {"backends", cpu::chosen_kernels().name},
                       {"model_filename", filename},
                       {"model_type", model},
                       {"model_size", summary.bytes},
                       {"model_n_params", summary.parameters},
                       {"n_threads", engine.threads()},
                       {"n_batch", engine.step_rows()},
                       {"n_ubatch", engine.step_rows()},
                       {"type_k", cache_type(options.key_bits)},
                       {"type_v", cache_type(options.value_bits)},
                       {"n_gpu_layers", 0},
                       {"n_prompt", workload.prompt},
                       {"n_gen", workload.generate},
                       {"n_depth", workload.depth},
                       {"n_parallel", workload.streams},
                       {"avg_ns", std::llround(mean(nanoseconds))},
                       {"stddev_ns", std::llround(deviation(nanoseconds))},
                       {"avg_ts", mean(rates)},
                       {"stddev_ts", deviation(rates)},
                       {"read_bytes_per_second", std::llround(ceiling.bytes_per_second)},
                       {"int8_multiply_adds_per_second", std::llround(ceiling.multiply_adds_per_second)},
                       {"ceiling_share", share},
                       {"samples_ns", nanoseconds},
                       {"samples_ts", rates}};

  const bool first = rows_++ == 0;
  if (format_ == "md") {
    constexpr std::string_view kRow = "| {:<24} | {:>10} | {:>8} | {:>7} | {:>20} | {:>17} | {:>10} |\n";
    if (first) {
      fmt::print(kRow, "model", "size", "backend", "threads", "test", "t/s", "of ceiling");
      fmt::print("| {0:-<24} | {0:-<9}: | {0:-<7}: | {0:-<6}: | {0:-<19}: | {0:-<16}: | {0:-<9}: |\n", "");
    }
    fmt::print(kRow, model, format_bytes(summary.bytes), cpu::chosen_kernels().name, engine.threads(),
               test_name(workload), fmt::format("{:.2f} ± {:.2f}", mean(rates), deviation(rates)),
               fmt::format("{:.0f}%", 100 * share));
  } else if (format_ == "csv") {
    print_csv(record, first);
  } else if (format_ == "json") {
    fmt::print("{}\n{}", first ? "[" : ",", dump(record, 2));
  } else {
    fmt::print("{}\n", dump(record));
  }
  std::fflush(stdout);
}

void print_profile(const Plan& plan, const Measurement& measurement) {
  std::map<std::string, double> by_kind;
  for (size_t index = 0; index < plan.ops.size(); ++index)
    by_kind[plan.describe(plan.ops[index])] += measurement.op_seconds[index];
  std::multimap<double, std::string, std::greater<>> by_time;
  for (const auto& [kind, seconds] : by_kind) by_time.emplace(seconds, kind);
  const double total =
      std::accumulate(measurement.nanoseconds.begin(), measurement.nanoseconds.end(), 0.0) / 1e9;
  for (const auto& [seconds, kind] : by_time) {
    const double milliseconds = 1e3 * seconds / static_cast<double>(measurement.nanoseconds.size());
    fmt::print(stderr, "{:>10.2f} ms {:>5.1f}%  {}\n", milliseconds, 100 * seconds / total, kind);
  }
}

void BenchReport::finish() const {
  if (format_ == "json") fmt::print("{}]\n", rows_ == 0 ? "[" : "\n");
}

}  // namespace hearth
