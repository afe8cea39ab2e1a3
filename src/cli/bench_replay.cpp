#include "cli/bench_replay.h"

#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/terminal.h"
#include "engine/replay.h"
#include "tokenizer/tokenizer.h"

namespace hearth {
namespace {

std::vector<Trace> read_traces(const std::filesystem::path& file, const ModelFiles& model) {
  std::optional<Tokenizer> tokenizer;
  std::vector<Trace> traces;
  std::istringstream lines(read_text_file(file));
  size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string place = fmt::format("line {} of {}", ++number, file.string());
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    const Json record = parse_json(line, place);
    const auto tokens = [&](const char* key, bool add_special) {
      const Json& value = record.contains(key) ? record[key] : Json();
      std::vector<Token> ids;
      if (value.is_string()) {
        if (!tokenizer) tokenizer.emplace(model);
        ids = tokenizer->encode(value.get<std::string>(), {.add_special = add_special});
      }
      for (size_t at = 0; value.is_array() && at < value.size(); ++at) {
        const bool is_id = value[at].is_number_unsigned() && value[at].get<uint64_t>() <= INT32_MAX;
        if (!is_id) fail("{}: `{}` holds something that is not a token id", place, key);
        ids.push_back(value[at].get<Token>());
      }
      if (ids.empty()) fail("{} needs `{}`: a text or a list of token ids, and not an empty one", place, key);
      return ids;
    };
    const bool has_name = record.contains("name") && record["name"].is_string();
    traces.push_back({has_name ? record["name"].get<std::string>() : std::to_string(number),
                      tokens("prompt", true), tokens("reply", false)});
  }
  if (traces.empty()) fail("{} holds no replies", file.string());
  return traces;
}

// The first token of a reply comes with its prompt.
struct Rate {
  void add(const Timings& timings) {
    tokens += timings.reply_tokens - 1;
    seconds += timings.reply_seconds;
  }
  double per_second() const { return static_cast<double>(tokens) / seconds; }

  size_t tokens = 0;
  double seconds = 0;
};

struct Result {
  void add(const Timings& without, const Timings& with) {
    plain.add(without);
    drafted.add(with);
    drafts += with.drafts.total();
  }

  void print(const std::string& name, const std::string& format) const {
    const double gain = drafted.per_second() / plain.per_second();
    if (format == "md") {
      fmt::print("| replay {} | {} | {:.2f} | {:.2f} | {:.2f}x | {} | {} |\n", printable(name),
                 drafted.tokens, plain.per_second(), drafted.per_second(), gain, drafts.drafted,
                 drafts.accepted);
    } else {
      const Json row = {{"test", "replay"},
                        {"name", name},
                        {"n_gen", drafted.tokens},
                        {"plain_ts", plain.per_second()},
                        {"avg_ts", drafted.per_second()},
                        {"gain", gain},
                        {"draft_n", drafts.drafted},
                        {"draft_n_accepted", drafts.accepted}};
      fmt::print("{}\n", row.dump());
    }
    std::fflush(stdout);
  }

  Rate plain;
  Rate drafted;
  DraftCounts drafts;
};

}  // namespace

void run_replay(OpenedModel model, const ReplaySettings& settings) {
  if (settings.format != "md" && settings.format != "jsonl") fail("with --replay, -o must be md or jsonl");
  const std::vector<Trace> traces = read_traces(settings.file, model.files);
  for (const Trace& trace : traces) {
    model.options.context = std::max(model.options.context, trace.prompt.size() + trace.reply.size());
  }
  Engine engine(model.files, model.options);
  for (const Trace& trace : traces) {
    const size_t largest = std::max(std::ranges::max(trace.prompt), std::ranges::max(trace.reply));
    if (largest < engine.vocabulary()) continue;
    fail("replay {} has the token {}, outside the model's vocabulary of {}", trace.name, largest,
         engine.vocabulary());
  }

  Scheduler scheduler(engine, settings.scheduler);
  if (settings.format == "md") {
    fmt::print("| test | tokens | plain t/s | with drafts t/s | gain | drafted | accepted |\n");
    fmt::print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |\n");
  }
  Result total;
  for (const Trace& trace : traces) {
    const Timings without = replay(scheduler, trace, settings.plain_tokens, false);
    const Timings with = replay(scheduler, trace, SIZE_MAX, true);
    Result result;
    result.add(without, with);
    result.print(trace.name, settings.format);
    total.add(without, with);
  }
  total.print("total", settings.format);
}

}  // namespace hearth
