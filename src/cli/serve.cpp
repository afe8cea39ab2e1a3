#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/environment.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/machine.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "cli/number_list.h"
#include "cli/reply_flags.h"
#include "cli/scheduler_flags.h"
#include "cli/template_flags.h"
#include "server/server.h"
#include "tokenizer/unicode.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

struct ServeFlags {
  ModelFlags model;
  ReplyFlags reply;
  SchedulerFlags scheduler;
  TemplateFlags chat;
  std::vector<std::string> models;
  std::vector<std::string> aliases;
  std::string folder;
  int64_t most_models = 4;
  std::string host = "127.0.0.1";
  int64_t port = 8080;
  std::vector<std::string> keys;
  std::optional<std::string> key_file;
  std::vector<std::string> origins;
  std::vector<std::string> hosts;
  int64_t parallel = -1;
  int64_t timeout = limits::kIdleSeconds;
  int64_t reasoning_budget = -1;
  std::string effort;
  std::string pooling;
  bool embeds = false;
  bool ranks = false;
  bool no_page = false;
  bool always_on = false;  // takes llama.cpp's switches for what needs none here
};

int64_t in_range(const char* flag, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most) fail("{} must be from {} to {}, not {}", flag, least, most, value);
  return value;
}

// A flag that yields no key must not leave the server open.
std::vector<std::string> read_keys(const ServeFlags& flags) {
  std::vector<std::string> keys;
  const auto add = [&](const std::string& list, char separator, std::string_view origin) {
    const size_t before = keys.size();
    std::istringstream stream(list);
    for (std::string item; std::getline(stream, item, separator);) {
      const std::string_view key = tokenizer::trim_start(tokenizer::trim_end(item));
      if (!key.empty() && !(separator == '\n' && key.starts_with('#'))) keys.emplace_back(key);
    }
    if (keys.size() == before) fail("{} has no key", origin);
  };
  for (const std::string& list : flags.keys) add(list, ',', "--api-key");
  const std::string inherited = environment({"LLAMA_API_KEY"});
  if (keys.empty() && !inherited.empty()) add(inherited, ',', "LLAMA_API_KEY");
  const std::string inherited_file = environment({"LLAMA_ARG_API_KEY_FILE"});
  if (flags.key_file || !inherited_file.empty()) {
    const std::string file = flags.key_file.value_or(inherited_file);
    add(read_text_file(expand_home(file)), '\n', file);
  }
  return keys;
}

// A repository's name stays as it is. A path loses its folders, ".gguf" and the number of its shard.
std::string model_name(const std::string& given) {
  const fs::path path = fs::absolute(expand_home(given)).lexically_normal();
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return given;
  const std::string name = (path.has_filename() ? path : path.parent_path()).filename().string();
  return name.ends_with(".gguf") ? name.substr(0, std::min(name.rfind("-00001-of-"), name.size() - 5)) : name;
}

// GGUF files and checkpoint folders, in the folder or in one just below it.
std::vector<fs::path> find_models(const fs::path& folder, bool descends) {
  std::error_code error;
  fs::directory_iterator entries(folder, error);
  if (error && descends) fail("cannot read --models-dir {}: {}", folder.string(), error.message());
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename().string();
    const bool is_later_shard = name.find("-of-0") != name.npos && name.find("-00001-of-") == name.npos;
    if (name.starts_with('.') || name.find("mmproj") != name.npos || is_later_shard) continue;
    if (name.ends_with(".gguf") || fs::exists(entry.path() / "config.json", error)) {
      found.push_back(entry.path());
    } else if (descends) {
      std::ranges::move(find_models(entry.path(), false), std::back_inserter(found));
    }
  }
  std::ranges::sort(found);
  return found;
}

server::ReplyDefaults reply_defaults(const ServeFlags& flags, const SamplingOptions& sampling) {
  server::ReplyDefaults defaults{flags.reply.options(sampling), flags.chat.conversation(), flags.reply.seed};
  if (in_range("--reasoning-budget", flags.reasoning_budget, -1, INT64_MAX) >= 0) {
    defaults.request.reasoning_budget = flags.reasoning_budget;
  }
  if (flags.effort == "none") {
    defaults.conversation.thinking = false;
  } else {
    defaults.conversation.effort = flags.effort;
  }
  return defaults;
}

server::ModelSetup open_model(const ServeFlags& flags, const ModelFlags& model, ServiceOptions options) {
  OpenedModel opened = model.open();
  opened.options.pool = options.engine.pool;
  opened.options.pooling = options.engine.pooling;
  opened.options.memory_shares = std::max<size_t>(flags.models.size(), 1);
  options.engine = opened.options;
  flags.scheduler.apply(options.engine, options.scheduler);
  flags.scheduler.open_draft_model(model, options);
  server::ReplyDefaults defaults = reply_defaults(flags, model.sampling(opened.files));
  server::ModelSetup setup{std::move(opened.files), std::move(options), std::move(defaults)};
  // As in llama.cpp, --embedding alone makes a text model give the state of its last token.
  if (flags.embeds && setup.build().pooling == Pooling::None) setup.options.engine.pooling = Pooling::Last;
  return setup;
}

std::vector<server::ModelSource> list_sources(const ServeFlags& flags) {
  ServiceOptions options{.chat_template = flags.chat.source()};
  flags.scheduler.apply(options.engine, options.scheduler);
  options.engine.pooling = flags.ranks ? Pooling::Rank : pooling_named(flags.pooling);
  if (flags.parallel != -1)
    options.scheduler.parallel = in_range("-np", flags.parallel, 1, limits::kQueuedRequests);
  const int64_t threads = in_range("-t", flags.model.threads, -1, limits::kThreads);
  options.engine.pool = std::make_shared<SharedPool>(threads > 0 ? threads : usable_cores());

  std::vector<server::ModelSource> sources;
  const auto add = [&](const std::optional<std::string>& given, bool is_resident) {
    ModelFlags model = flags.model;
    model.model = given;
    if (given) model.repository.reset();
    if (given && flags.model.repository) model.file.clear();
    sources.push_back({{given ? model_name(*given) : model.repository.value_or(kDefaultModel)},
                       is_resident,
                       [&flags, model, options] { return open_model(flags, model, options); }});
  };
  for (const std::string& given : flags.models) add(given, true);
  if (flags.model.repository || (sources.empty() && flags.folder.empty())) add(std::nullopt, true);
  for (size_t i = 0; i < flags.aliases.size(); ++i) {
    if (i == sources.size()) fail("there are more --alias flags than models; each names the -m in its place");
    sources[i].names = split_list({flags.aliases[i]});
    if (sources[i].names.empty()) fail("--alias must not be empty");
  }
  if (!flags.folder.empty()) {
    for (const fs::path& path : find_models(expand_home(flags.folder), true)) add(path.string(), false);
    if (sources.empty()) fail("--models-dir {} has no GGUF file or checkpoint folder", flags.folder);
  }
  const bool sets_purpose = flags.embeds || options.engine.pooling != Pooling::None;
  if (sets_purpose && sources.size() > 1) {
    fail("--embedding, --rerank and --pooling are for one model; several are told apart without them");
  }
  return sources;
}

void serve(const ServeFlags& flags) {
  validate(reply_defaults(flags, {}).request.sampling, limits::kVocabulary);  // before any download
  const int64_t most_models = in_range("--models-max", flags.most_models, 0, INT32_MAX);
  server::serve(
      {.host = flags.host,
       .port = static_cast<uint16_t>(in_range("--port", flags.port, 0, UINT16_MAX)),
       .access = {read_keys(flags), split_list(flags.origins), split_list(flags.hosts)},
       .limits = {.idle_time = std::chrono::seconds(in_range("--timeout", flags.timeout, 1, INT32_MAX))},
       .has_page = !flags.no_page,
       .models = list_sources(flags),
       .most_on_demand = most_models == 0 ? SIZE_MAX : static_cast<size_t>(most_models)});
}

}  // namespace

Command serve_command() {
  const auto flags = std::make_shared<ServeFlags>();
  std::vector<Command::Flag> list = flags->model.engine_flags({
      {"-a,--alias", &flags->aliases, "The model's names in the API, with commas; one flag for each -m"},
      {"--models-dir", &flags->folder, "Offer the models in this folder, and load each on demand"},
      {"--models-max", &flags->most_models, "Most of those loaded at one time; 0 is no limit (default: 4)"},
      {"--host", &flags->host, "The address to listen on (default: 127.0.0.1)"},
      {"--port", &flags->port, "The port; 0 takes a free one (default: 8080)"},
      {"--api-key", &flags->keys, "Keys that clients must send, with commas (default: LLAMA_API_KEY)"},
      {"--api-key-file", &flags->key_file, "The same, one on each line of a file"},
      {"--cors-origins", &flags->origins, "Web origins allowed beside local ones, with commas, or *"},
      {"--allowed-hosts", &flags->hosts, "Host names allowed beside local ones, with commas, or *"},
      {"-np,--parallel", &flags->parallel, "Most replies in progress; the others wait (default: 64)"},
      {"-to,--timeout", &flags->timeout, "Seconds until an idle or stalled client is dropped (default: 120)"},
      {"--no-ui,--no-webui", &flags->no_page, "Do not serve the chat page"},
      {"--embedding,--embeddings", &flags->embeds, "Use a text model for embeddings"},
      {"--rerank,--reranking", &flags->ranks, "Use the model for reranking"},
      {"--pooling", &flags->pooling, "mean, cls, last or rank (default: the model's own)"},
      {"--reasoning-budget", &flags->reasoning_budget, "Most tokens of reasoning (default: no limit)"},
      {"--reasoning-effort", &flags->effort, "none, minimal, low, medium, high, xhigh or max"},
      {"--metrics,--jinja", &flags->always_on, ""},
  });
  list.front().target = &flags->models;
  list.front().help += "; may be repeated";
  for (const auto& more : {flags->chat.flags(), flags->reply.flags(), flags->scheduler.draft_flags(),
                           flags->scheduler.cache_flags()}) {
    list.insert(list.end(), more.begin(), more.end());
  }
  return {"serve", "Serve models over HTTP, with a chat page", std::move(list), [flags] { serve(*flags); }};
}

}  // namespace hearth
