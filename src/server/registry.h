#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/http.h"
#include "server/served_model.h"

namespace hearth::server {

struct ModelSource {
  std::vector<std::string> names;  // its id, then its aliases
  bool is_resident = true;         // loaded at the start and kept; otherwise loaded on demand
  std::function<ModelSetup()> open = {};
};

// The models that a server offers. It loads them on a thread of its own, one at a time, and makes room by
// unloading those that were used longest ago. Any thread may call it.
class Registry {
 public:
  // The model stays loaded while a copy of this lives.
  using Lease = std::shared_ptr<const ServedModel>;
  // Gets a lease, or else why there is none.
  using Borrower = std::function<void(Lease, std::exception_ptr)>;

  struct Listing {
    const ModelSource* source;
    Lease model;  // null unless it is loaded
    bool is_loading;
  };

  Registry(std::vector<ModelSource> sources, size_t most_on_demand);

  // Loads the resident models, and then calls `done` with the failure, if any.
  void start(std::function<void(std::exception_ptr)> done);
  // Refuses with 503 until then.
  void require_started() const;

  // The place of the model with this name. Where there is only one for the purpose, any name means that one.
  size_t find(const std::string& name, Purpose purpose) const;

  // Null if the model is not loaded.
  Lease try_lease(size_t place);
  // Both call back on the loading thread.
  void load(size_t place, Borrower borrower);
  void unload(size_t place, Task done);

  std::vector<Listing> list() const;

  // Unloads every model, leased or not. Returns false if a load is under way, which nothing can interrupt.
  bool stop();

 private:
  struct Entry {
    ModelSource source;
    std::unique_ptr<ServedModel> model = {};
    std::shared_ptr<std::atomic<size_t>> leases = std::make_shared<std::atomic<size_t>>();
    size_t last_use = 0;
    bool is_loading = false;
  };

  static Lease lease(const Entry& entry);
  void bring_in(Entry& entry);
  void make_room(const ModelSetup& setup);
  void put_away(Entry& entry);

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  size_t most_on_demand_;
  size_t uses_ = 0;
  std::atomic<bool> has_started_ = false;
  std::atomic<bool> is_stopping_ = false;
  Workers loader_{1};
};

}  // namespace hearth::server
