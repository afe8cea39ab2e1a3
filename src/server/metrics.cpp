#include "server/status_api.h"

namespace hearth::server {
namespace {

template <class Source>
struct Metric {
  std::string_view name;  // that of a counter ends in "_total"
  const char* help;
  double (*read)(const Source&);

  std::string header() const {
    return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                       name.ends_with("_total") ? "counter" : "gauge");
  }
};

double rate(size_t tokens, double seconds) { return seconds > 0 ? tokens / seconds : 0; }

// Dashboards made for llama.cpp find its names here.
constexpr Metric<Counters> kMetrics[] = {
    {"llamacpp:prompt_tokens_total", "Prompt tokens computed.",
     [](const Counters& c) -> double { return c.totals.prompt_tokens; }},
    {"llamacpp:prompt_seconds_total", "Time that requests spent on their prompts.",
     [](const Counters& c) { return c.totals.prompt_seconds; }},
    {"llamacpp:tokens_predicted_total", "Tokens generated.",
     [](const Counters& c) -> double { return c.totals.reply_tokens; }},
    {"llamacpp:tokens_predicted_seconds_total", "Time that requests spent generating.",
     [](const Counters& c) { return c.totals.reply_seconds; }},
    {"llamacpp:prompt_tokens_seconds", "Mean prompt tokens per second of a request.",
     [](const Counters& c) { return rate(c.totals.prompt_tokens, c.totals.prompt_seconds); }},
    {"llamacpp:predicted_tokens_seconds", "Mean generated tokens per second of a request.",
     [](const Counters& c) { return rate(c.totals.reply_tokens, c.totals.reply_seconds); }},
    {"llamacpp:requests_processing", "Replies in progress.",
     [](const Counters& c) -> double { return c.running; }},
    {"llamacpp:requests_deferred", "Replies that wait.",
     [](const Counters& c) -> double { return c.waiting; }},
    {"llamacpp:n_decode_total", "Steps of the engine.", [](const Counters& c) -> double { return c.steps; }},
    {"hearth:cached_tokens_total", "Prompt tokens found in the cache.",
     [](const Counters& c) -> double { return c.totals.cached_tokens; }},
    {"hearth:draft_tokens_total", "Tokens drafted.",
     [](const Counters& c) -> double { return c.totals.drafts.total().drafted; }},
    {"hearth:draft_tokens_accepted_total", "Drafted tokens that were accepted.",
     [](const Counters& c) -> double { return c.totals.drafts.total().accepted; }},
    {"hearth:parked_total", "Times that a reply was set aside for lack of cache.",
     [](const Counters& c) -> double { return c.times_parked; }},
    {"hearth:cache_bytes", "Cache in use.", [](const Counters& c) -> double { return c.cache_bytes; }},
    {"hearth:cache_capacity_bytes", "The most that the cache may take.",
     [](const Counters& c) -> double { return c.cache_capacity_bytes; }},
};

// These have a series for each source of drafts.
constexpr Metric<DraftCounts> kDraftMetrics[] = {
    {"hearth:draft_source_calls_total", "Times that it was asked.",
     [](const DraftCounts& c) -> double { return c.calls; }},
    {"hearth:draft_source_tokens_total", "Tokens drafted.",
     [](const DraftCounts& c) -> double { return c.drafted; }},
    {"hearth:draft_source_accepted_total", "Tokens accepted.",
     [](const DraftCounts& c) -> double { return c.accepted; }},
    {"hearth:draft_source_begin_seconds_total", "Time spent on prompts.",
     [](const DraftCounts& c) { return c.begin_seconds; }},
    {"hearth:draft_source_draft_seconds_total", "Time spent drafting.",
     [](const DraftCounts& c) { return c.draft_seconds; }},
    {"hearth:draft_source_accept_seconds_total", "Time spent learning.",
     [](const DraftCounts& c) { return c.accept_seconds; }},
};

}  // namespace

HttpResponse metrics(const Registry& registry) {
  const std::vector<Registry::Listing> listings = registry.list();
  std::vector<std::pair<std::string, Counters>> series;
  for (const Registry::Listing& listing : listings) {
    if (!listing.model || listing.model->purpose != Purpose::Generate) continue;
    series.emplace_back(listings.size() == 1 ? "" : fmt::format("{{model={:?}}}", listing.model->name),
                        listing.model->service().counters());
  }
  std::string text;
  for (const auto& metric : kMetrics) {
    text += metric.header();
    for (const auto& [labels, counters] : series) {
      text += fmt::format("{}{} {}\n", metric.name, labels, metric.read(counters));
    }
  }
  for (const auto& metric : kDraftMetrics) {
    text += metric.header();
    for (const auto& [labels, counters] : series) {
      for (size_t source = 0; source < kDraftSources; ++source) {
        text += fmt::format("{}{{source={:?}{} {}\n", metric.name, kDraftSourceNames[source],
                            labels.empty() ? "}" : "," + labels.substr(1),
                            metric.read(counters.totals.drafts.sources[source]));
      }
    }
  }
  return {200, "text/plain; version=0.0.4; charset=utf-8", text};
}

}  // namespace hearth::server
