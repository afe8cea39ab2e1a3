#include "base/json.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"

namespace hearth {
namespace {

// The library's own builder searches an ordered object for every key that it adds, which is quadratic.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(Json& root, std::string_view source, std::span<const JsonDrain> drains)
      : member_(&root), source_(source), drains_(drains) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*spelling*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Json::object()); }
  bool start_array(size_t /*size*/) override { return open(Json::array()); }
  bool end_array() override {
    open_.pop_back();
    return finish_value();
  }

  bool key(string_t& name) override {
    Level& level = open_.back();
    level.key = name;
    if (level.drain != nullptr) return true;
    const auto [entry, added] = level.index.try_emplace(name, level.members.size());
    if (added) level.members.emplace_back(std::move(name), nullptr);
    member_ = &level.members[entry->second].second;
    return true;
  }

  bool end_object() override {
    auto& object = open_.back().value->get_ref<Json::object_t&>();
    object.reserve(open_.back().members.size());
    for (auto& [name, value] : open_.back().members) object.emplace_back(std::move(name), std::move(value));
    return end_array();
  }

  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    fail("{} is not valid JSON: {:.200}", source_, message.substr(message.find("] ") + 2));
  }

 private:
  struct Level {
    Json* value = nullptr;
    std::string key;  // the latest
    const JsonDrain* drain = nullptr;
    // An object's own pairs have constant keys, so growing it would copy every value.
    std::vector<std::pair<std::string, Json>> members;
    std::unordered_map<std::string, size_t> index;
  };

  Json& next_slot() {
    if (++values_ > limits::kJsonValues)
      fail("{} has more than {} JSON values", source_, limits::kJsonValues);
    if (!open_.empty() && open_.back().drain != nullptr) return drained_;
    const bool in_array = !open_.empty() && open_.back().value->is_array();
    return in_array ? open_.back().value->emplace_back() : *member_;
  }

  bool add(Json value) {
    next_slot() = std::move(value);
    return finish_value();
  }

  bool finish_value() {
    if (!open_.empty() && open_.back().drain != nullptr) open_.back().drain->take(open_.back().key, drained_);
    return true;
  }

  const JsonDrain* drain_here() const {
    const auto found = std::ranges::find_if(drains_, [&](const JsonDrain& drain) {
      return std::ranges::equal(drain.path, open_, {}, {}, &Level::key);
    });
    return found == drains_.end() ? nullptr : &*found;
  }

  bool open(Json container) {
    if (open_.size() == limits::kJsonDepth) {
      fail("{} nests JSON deeper than the limit of {}", source_, limits::kJsonDepth);
    }
    open_.push_back({&(next_slot() = std::move(container)), {}, drain_here(), {}, {}});
    return true;
  }

  std::vector<Level> open_;
  Json* member_;
  std::string_view source_;
  std::span<const JsonDrain> drains_;
  Json drained_;  // the item on its way to a drain
  size_t values_ = 0;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view source, std::span<const JsonDrain> drains) {
  Json root;
  Builder builder(root, source, drains);
  Json::sax_parse(text, &builder);
  return root;
}

Json read_json_file(const std::filesystem::path& path) { return parse_json(read_file(path), path.string()); }

}  // namespace hearth
