#include <algorithm>

#include "base/error.h"
#include "cli/bench_replay.h"
#include "cli/bench_report.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "cli/number_list.h"
#include "cli/scheduler_flags.h"
#include "models/model.h"

namespace hearth {
namespace {

// Every list flag multiplies the number of tests.
struct BenchFlags {
  ModelFlags source;
  std::vector<std::string> models;
  std::vector<std::string> threads;
  std::vector<std::string> step_rows;
  std::vector<std::string> prompts;
  std::vector<std::string> generations;
  std::vector<std::string> pairs;
  std::vector<std::string> depths;
  std::vector<std::string> streams;
  int64_t repetitions = 5;
  std::string format = "md";
  bool profile = false;
  std::optional<std::string> replay_file;
  SchedulerFlags scheduler;
};

std::vector<Workload> workloads(const BenchFlags& flags) {
  std::vector<Workload> tests;
  for (const size_t prompt : number_list("-p", flags.prompts, 512)) tests.push_back({.prompt = prompt});
  for (const size_t count : number_list("-n", flags.generations, 128)) tests.push_back({.generate = count});
  for (const std::string& pair : flags.pairs) {
    const std::vector<size_t> sizes = number_list("-pg", {pair}, 0);
    if (sizes.size() != 2) fail("-pg takes two numbers, as in 512,128, not '{}'", pair);
    tests.push_back({sizes[0], sizes[1]});
  }
  std::erase_if(tests, [](const Workload& test) { return test.timed_tokens() == 0; });
  if (tests.empty()) fail("there is nothing to time: -p and -n are both 0");

  std::vector<Workload> all;
  for (const size_t depth : number_list("-d", flags.depths, 0)) {
    for (const size_t streams : number_list("--parallel", flags.streams, 1, 1)) {
      for (const Workload& test : tests) all.push_back({test.prompt, test.generate, depth, streams});
    }
  }
  return all;
}

void run_model(const BenchFlags& flags, const std::vector<Workload>& tests, BenchReport& report) {
  auto [files, options] = flags.source.open();
  for (const Workload& test : tests) {
    options.context = std::max(options.context, test.context());
    options.step_outputs = std::max(options.step_outputs, test.streams);
    options.sequences = std::max(options.sequences, test.streams);
  }
  for (const size_t threads : number_list("-t", flags.threads, 0)) {
    for (const size_t step_rows : number_list("-ub", flags.step_rows, EngineOptions().step_rows, 1)) {
      options.threads = threads;
      options.step_rows = step_rows;
      Engine engine(files, options);
      options.threads = engine.threads();
      const Ceiling ceiling(engine.model().plan, options);
      for (const Workload& test : tests) {
        const Measurement measurement = time_workload(engine, ceiling, test, flags.repetitions);
        report.add(files.path.string(), engine, options, test, ceiling, measurement);
        if (flags.profile) print_profile(engine.model().plan, measurement);
      }
    }
  }
}

void replay_file(BenchFlags& flags, const std::string& file) {
  const std::vector<std::string> models = split_list(flags.models);
  const std::vector<size_t> threads = number_list("-t", flags.threads, 0);
  const std::vector<size_t> plain_tokens = number_list("-n", flags.generations, 128, 2);
  if (models.size() > 1 || threads.size() > 1 || plain_tokens.size() > 1) {
    fail("with --replay, -m, -t and -n take one value each");
  }
  if (!models.empty()) flags.source.model = models[0];
  ReplaySettings settings{file, plain_tokens[0], flags.format};
  OpenedModel model = flags.source.open();
  model.options.threads = threads[0];
  flags.scheduler.apply(model.options, settings.scheduler);
  run_replay(std::move(model), settings);
}

void run_bench(BenchFlags& flags) {
  if (flags.replay_file) return replay_file(flags, *flags.replay_file);
  if (flags.repetitions < 1) fail("-r must be 1 or more, not {}", flags.repetitions);
  const std::vector<Workload> tests = workloads(flags);
  BenchReport report(flags.format);
  if (flags.models.empty()) run_model(flags, tests, report);
  for (const std::string& model : split_list(flags.models)) {
    flags.source.model = model;
    run_model(flags, tests, report);
  }
  report.finish();
}

}  // namespace

Command bench_command() {
  const auto flags = std::make_shared<BenchFlags>();
  std::vector<Command::Flag> list = flags->source.source_flags(flags->source.type_flags({
      {"-p,--n-prompt", &flags->prompts, "Prompt lengths to time; 0 for none (default: 512)"},
      {"-n,--n-gen", &flags->generations, "Numbers of generated tokens to time; 0 for none (default: 128)"},
      {"-pg", &flags->pairs, "P,G: a prompt and then generation, timed together"},
      {"-d,--n-depth", &flags->depths, "Tokens already in the cache (default: 0)"},
      {"-np,--parallel", &flags->streams,
       "Streams of different tokens; the rate is their total (default: 1)"},
      {"-t,--threads", &flags->threads, "Threads (default: all cores)"},
      {"-ub,--ubatch-size", &flags->step_rows, "Most tokens in a step"},
      {"-r,--repetitions", &flags->repetitions, "Repetitions of each test (default: 5)"},
      {"--profile", &flags->profile, "Also print the time by op, to stderr"},
      {"--replay", &flags->replay_file, "Time the recorded replies in this file, without and with drafts"},
      {"-o,--output", &flags->format, "md, json, jsonl or csv (default: md)"},
  }));
  for (Command::Flag& flag : flags->scheduler.ngram_flags()) list.push_back(std::move(flag));
  list.front().target = &flags->models;  // here -m takes a list
  return {"bench", "Time prompt reading and generation; numbers may be lists such as 64,512 or 1-16*2", list,
          [flags] { run_bench(*flags); }};
}

}  // namespace hearth
