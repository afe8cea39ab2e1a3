#include "server/registry.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <thread>

#include "base/log.h"
#include "engine/budget.h"
#include "server/errors.h"

namespace hearth::server {
namespace {

// A model that is in use is waited for only if the new one would otherwise get less context than this.
constexpr size_t kUsefulContext = 8192;

}  // namespace

Registry::Registry(std::vector<ModelSource> sources, size_t most_on_demand)
    : most_on_demand_(most_on_demand) {
  std::set<std::string> names;
  for (ModelSource& source : sources) {
    for (const std::string& name : source.names) {
      if (!names.insert(name).second)
        fail("two models are named '{}'; rename one, or give it an --alias", name);
    }
    entries_.push_back({std::move(source)});
  }
}

void Registry::start(std::function<void(std::exception_ptr)> done) {
  loader_.post([this, done = std::move(done)] {
    std::exception_ptr failure;
    try {
      for (Entry& entry : entries_) {
        if (entry.source.is_resident) bring_in(entry);
      }
      has_started_ = true;
    } catch (...) {
      if (!is_stopping_) failure = std::current_exception();
    }
    done(failure);
  });
}

void Registry::require_started() const {
  if (!has_started_) refuse(503, "the model is loading; try again soon");
}

size_t Registry::find(const std::string& name, Purpose purpose) const {
  require_started();
  const std::lock_guard lock(mutex_);
  std::vector<size_t> suitable;
  std::vector<std::string_view> ids;
  for (size_t place = 0; place < entries_.size(); ++place) {
    const Entry& entry = entries_[place];
    for (const std::string& own : entry.source.names) {
      if (name == own || name == own + ".gguf") return place;
    }
    const bool suits =
        purpose == Purpose::Any || !entry.source.is_resident || entry.model->purpose == purpose;
    if (suits) suitable.push_back(place);
    ids.push_back(entry.source.names.front());
  }
  if (suitable.empty()) return 0;  // which says what it cannot do
  if (suitable.size() == 1 || (name.empty() && entries_[suitable[0]].source.is_resident)) return suitable[0];
  if (name.empty()) fail("'model' is missing; it must be one of {}", fmt::join(ids, ", "));
  refuse(404, "the model '{:.200}' was not found; this server has {}", name, fmt::join(ids, ", "));
}

// A lease owns nothing, because the last one may end on the thread of the model's own engine.
Registry::Lease Registry::lease(const Entry& entry) {
  if (!entry.model) return nullptr;
  ++*entry.leases;
  return {entry.model.get(), [leases = entry.leases](const ServedModel* /*model*/) { --*leases; }};
}

Registry::Lease Registry::try_lease(size_t place) {
  const std::lock_guard lock(mutex_);
  entries_[place].last_use = ++uses_;
  return lease(entries_[place]);
}

void Registry::load(size_t place, Borrower borrower) {
  loader_.post([this, place, borrower = std::move(borrower)] {
    try {
      if (!try_lease(place)) bring_in(entries_[place]);
    } catch (...) {
      return borrower(nullptr, std::current_exception());
    }
    if (Lease model = try_lease(place)) borrower(std::move(model), nullptr);
  });
}

void Registry::unload(size_t place, Task done) {
  Entry& entry = entries_[place];
  if (entry.source.is_resident) fail("the model '{}' was given with -m, so it stays", entry.source.names[0]);
  loader_.post([this, &entry, done = std::move(done)] {
    put_away(entry);
    done();
  });
}

std::vector<Registry::Listing> Registry::list() const {
  const std::lock_guard lock(mutex_);
  std::vector<Listing> listings;
  listings.reserve(entries_.size());
  for (const Entry& entry : entries_) listings.push_back({&entry.source, lease(entry), entry.is_loading});
  return listings;
}

void Registry::bring_in(Entry& entry) {
  const auto while_loading = [&](const Task& work) {
    std::unique_lock lock(mutex_);
    if (is_stopping_) refuse(503, "the server is shutting down");
    entry.is_loading = true;
    lock.unlock();
    const std::shared_ptr<void> at_end(nullptr, [&](void* /*nothing*/) {
      const std::lock_guard relock(mutex_);
      entry.is_loading = false;
    });
    work();
  };
  const std::string& name = entry.source.names.front();
  std::optional<ModelSetup> setup;
  while_loading([&] { setup = entry.source.open(); });
  make_room(setup.value());
  std::unique_ptr<ServedModel> model;
  while_loading([&] { model = std::make_unique<ServedModel>(name, std::move(setup.value())); });
  log_info(fmt::format("loaded {}, with a context of {} tokens", name, model->size.context));
  const std::lock_guard lock(mutex_);
  entry.model = std::move(model);
}

// Idle models give way to a full context, and busy ones only to a useful one.
void Registry::make_room(const ModelSetup& setup) {
  const Model model = setup.build();
  const EngineOptions& options = setup.options.engine;
  const size_t full_context = options.context == 0 ? model.trained_context : options.context;
  while (true) {
    std::vector<Entry*> removable;
    size_t promised = 0;  // to caches that have not taken it yet
    std::unique_lock lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.model && !entry.source.is_resident) removable.push_back(&entry);
      if (!entry.model || entry.model->purpose != Purpose::Generate) continue;
      const Counters counters = entry.model->service().counters();
      promised +=
          counters.cache_capacity_bytes - std::min(counters.cache_capacity_bytes, counters.cache_bytes);
    }
    if (removable.empty()) return;
    Entry& oldest = **std::ranges::min_element(
        removable, {}, [](const Entry* entry) { return std::pair(*entry->leases > 0, entry->last_use); });
    lock.unlock();

    const Budget budget(model, options);
    const size_t context = *oldest.leases == 0 ? full_context : std::min(full_context, kUsefulContext);
    const size_t need =
        budget.layout.weight_bytes + budget.layout.workspace_bytes + budget.cache_bytes(context);
    if (removable.size() < most_on_demand_ && need + promised <= budget.available) return;
    put_away(oldest);
  }
}

// Its requests finish first. New ones wait for it to be loaded again.
void Registry::put_away(Entry& entry) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<ServedModel> model = std::move(entry.model);
  lock.unlock();
  if (!model) return;
  while (*entry.leases > 0 && !is_stopping_) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  model.reset();
  log_info(fmt::format("unloaded {}", entry.source.names.front()));
}

bool Registry::stop() {
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  const bool is_loading = std::ranges::any_of(entries_, &Entry::is_loading);
  lock.unlock();
  if (!is_loading) loader_.stop();
  for (Entry& entry : entries_) put_away(entry);
  return !is_loading;
}

}  // namespace hearth::server
