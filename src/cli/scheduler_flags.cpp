#include "cli/scheduler_flags.h"

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/limits.h"
#include "cli/number_list.h"

namespace hearth {
namespace {

size_t mebibytes(const char* flag, int64_t value) {
  if (value < -1) fail("{} must be a size in MiB, or -1 for no limit, not {}", flag, value);
  return std::min<size_t>(value, SIZE_MAX / 2 / limits::kMiB) * limits::kMiB;
}

size_t token_count(const char* flag, int64_t value) {
  if (value < 0) fail("{} must be a number of tokens, not {}", flag, value);
  return value;
}

void choose_sources(const std::string& types, DraftOptions& options) {
  options.ngram_map = options.shared_table = options.mtp_head = false;
  bool has_source = false;
  for (const std::string& type : split_list({types})) {
    has_source |= type != "none";
    if (type == "auto") {
      options.ngram_map = options.shared_table = options.mtp_head = true;
    } else if (type == "ngram-map-k" || type == "ngram-map-k4v" || type == "ngram-simple" ||
               type == "ngram-cache") {
      options.ngram_map = true;
    } else if (type == "ngram-mod") {
      // In llama.cpp this one also drafts from the prompt, and people count on that.
      options.ngram_map = options.shared_table = true;
    } else if (type == "draft-mtp") {
      options.mtp_head = true;
    } else if (type != "none" && type != "draft-simple") {
      fail(
          "--spec-type must be auto, none, or a list of ngram-map-k, ngram-mod, draft-mtp and draft-simple, "
          "not '{}'",
          type);
    }
  }
  if (!has_source) options.most_tokens = 0;
}

}  // namespace

std::vector<Command::Flag> SchedulerFlags::cache_flags() {
  return {
      {"-cram,--cache-ram", &cache_ram,
       "MiB of cache beyond one context; -1 is no limit (default: up to 8192)"},
      {"--cache-dir", &cache_folder, "Keep the cache in this folder, so that it survives a restart"},
      {"--cache-dir-size", &cache_folder_size, "Most MiB in that folder (default: 16384)"},
  };
}

std::vector<Command::Flag> SchedulerFlags::ngram_flags() {
  return {
      {"--spec-type", &draft_types, "Drafts: auto, none, or a list of ngram-map-k, ngram-mod and draft-mtp"},
      {"--spec-default", &default_drafts, ""},
      {"--spec-draft-n-max,--draft,--draft-max", &most_drafted, "Most tokens in a draft (default: 48)"},
      {"--spec-draft-n-min,--draft-min", &least_drafted, ""},
  };
}

std::vector<Command::Flag> SchedulerFlags::draft_flags() {
  std::vector<Command::Flag> flags = ngram_flags();
  flags.push_back({"-md,--model-draft,--spec-draft-model,-hfd,--hf-repo-draft", &draft_model,
                   "A smaller model with the same vocabulary, to draft with"});
  return flags;
}

void SchedulerFlags::open_draft_model(const ModelFlags& source, ServiceOptions& options) const {
  if (!draft_model) return;
  ModelFlags flags;
  flags.model = draft_model;
  flags.token = source.token;
  flags.offline = source.offline;
  OpenedModel opened = flags.open();
  options.draft_model = std::make_shared<ModelFiles>(std::move(opened.files));
  options.draft_quant = opened.options.quant ? opened.options.quant : options.engine.quant;
}

void SchedulerFlags::apply(EngineOptions& engine, SchedulerOptions& scheduler) const {
  if (cache_ram) engine.spare_cache_bytes = mebibytes("--cache-ram", *cache_ram);
  scheduler.cache_folder = expand_home(cache_folder);
  if (cache_folder_size) scheduler.cache_folder_bytes = mebibytes("--cache-dir-size", *cache_folder_size);
  DraftOptions& drafts = scheduler.drafts;
  if (most_drafted) drafts.most_tokens = token_count("--spec-draft-n-max", *most_drafted);
  if (least_drafted) drafts.least_tokens = token_count("--spec-draft-n-min", *least_drafted);
  choose_sources(draft_types, drafts);
}

}  // namespace hearth
