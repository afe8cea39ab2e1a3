// Embeddings and reranking.

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>

#include "base/json.h"
#include "server/call.h"
#include "server/raw_prompt.h"
#include "server/text.h"

namespace hearth::server {
namespace {

// A large batch runs in slices of this size, so that others get their turn and a client may leave.
constexpr size_t kSliceTokens = 2048;

struct Batch : std::enable_shared_from_this<Batch> {
  Batch(const Call& asked, Purpose purpose) : call(asked), embedder(asked.model->embedder(purpose)) {}

  // Names `field` if the embedder refuses what `make` gives it.
  void add(const Field& field, const std::function<Embedder::Input()>& make) {
    try {
      tokens += inputs.emplace_back(make()).tokens.size();
    } catch (const Error& error) {
      field.reject(fmt::format("cannot be used: {}", error.what()));
    }
  }

  // `write` runs on a worker once all results are there.
  void start(std::function<Json(Batch&)> write) {
    write_ = std::move(write);
    call.responder->on_abandoned([flag = is_abandoned_] { *flag = true; });
    post_slice(0);
  }

  std::span<float> result(size_t index) {
    return std::span(results_).subspan(index * embedder.dimensions(), embedder.dimensions());
  }

  Json reply(const char* list_name, Json list) const {
    Json json = {{"object", "list"},
                 {"model", call.model->name},
                 {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}}};
    json[list_name] = std::move(list);
    return json;
  }

  Call call;
  Embedder& embedder;
  std::vector<Embedder::Input> inputs;
  size_t tokens = 0;
  bool normalizes = true;

 private:
  void post_slice(size_t begin) {
    Workers& workers = begin == inputs.size() ? *call.workers : *call.embedding_worker;
    workers.post([self = shared_from_this(), begin] { self->call.guarded([&] { self->run_slice(begin); }); });
  }

  void run_slice(size_t begin) {
    if (*is_abandoned_) return;
    if (begin == inputs.size()) return call.answer(write_(*this));
    size_t end = begin;
    for (size_t sum = 0; end < inputs.size() && sum < kSliceTokens; ++end) sum += inputs[end].tokens.size();
    const std::vector<float> more = embedder.run(std::span(inputs).subspan(begin, end - begin), normalizes);
    results_.insert(results_.end(), more.begin(), more.end());
    post_slice(end);
  }

  std::function<Json(Batch&)> write_;
  std::vector<float> results_;
  std::shared_ptr<std::atomic<bool>> is_abandoned_ = std::make_shared<std::atomic<bool>>();
};

std::shared_ptr<Batch> read_embedding_batch(const Call& call) {
  const Field body = call.body();
  auto batch = std::make_shared<Batch>(call, Purpose::Embed);
  if (const Field norm = body["embd_normalize"]) {
    batch->normalizes = norm.integer() == 2;
    if (!batch->normalizes && norm.integer() != -1) norm.reject("must be 2, for length 1, or -1, for none");
  }
  for (const Field& input : split_prompts(body.first_of({"input", "content"}), limits::kEmbeddingInputs)) {
    batch->add(input, [&] {
      return input.is_list() ? batch->embedder.token_input(read_tokens(input, call.model->tokenizer(), {}))
                             : batch->embedder.text_input(input.text());
    });
  }
  return batch;
}

// The first values, at length 1 again.
std::span<float> shortened(std::span<float> vector, size_t dimensions) {
  if (dimensions == vector.size()) return vector;
  scale_to_unit_length(vector.first(dimensions));
  return vector.first(dimensions);
}

Json vector_json(std::span<const float> vector, bool as_base64) {
  static_assert(std::endian::native == std::endian::little);
  if (as_base64) return base64({reinterpret_cast<const char*>(vector.data()), vector.size_bytes()});
  return std::vector(vector.begin(), vector.end());
}

}  // namespace

void embeddings(const Call& call) {
  const Field body = call.body();
  const std::shared_ptr<Batch> batch = read_embedding_batch(call);
  const bool as_base64 =
      body["encoding_format"] && body["encoding_format"].one_of({"float", "base64"}) != "float";
  const size_t all = batch->embedder.dimensions();
  const size_t dimensions = body["dimensions"] ? body["dimensions"].integer(1, all) : all;
  batch->start([=](Batch& done) {
    Json data = Json::array();
    for (size_t index = 0; index < done.inputs.size(); ++index) {
      data.push_back({{"object", "embedding"},
                      {"index", index},
                      {"embedding", vector_json(shortened(done.result(index), dimensions), as_base64)}});
    }
    return done.reply("data", std::move(data));
  });
}

// llama.cpp gives each input a list of vectors, of which a pooled model has one.
void native_embeddings(const Call& call) {
  read_embedding_batch(call)->start([](Batch& done) {
    Json list = Json::array();
    for (size_t index = 0; index < done.inputs.size(); ++index) {
      list.push_back(
          {{"index", index}, {"embedding", Json::array({vector_json(done.result(index), false)})}});
    }
    return list;
  });
}

// With `texts` in place of `documents`, the reply has the shape of Hugging Face's text-embeddings-inference.
void rerank(const Call& call) {
  const Field body = call.body();
  const auto batch = std::make_shared<Batch>(call, Purpose::Rank);
  const std::string& query = body["query"].text();
  for (const Field& item : body.first_of({"documents", "texts"}).required().items(limits::kEmbeddingInputs)) {
    const std::string& document = (item.is_object() ? item["text"] : item).text();
    batch->add(item, [&] { return batch->embedder.pair_input(query, document); });
  }
  const size_t most = body["top_n"] ? body["top_n"].integer(0) : SIZE_MAX;
  batch->start([most, is_bare = !body["documents"]](Batch& done) {
    std::vector<size_t> order(done.inputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return done.result(index)[0]; });
    order.resize(std::min(most, order.size()));
    Json list = Json::array();
    for (const size_t index : order) {
      list.push_back({{"index", index}, {is_bare ? "score" : "relevance_score", done.result(index)[0]}});
    }
    return is_bare ? list : done.reply("results", list);
  });
}

}  // namespace hearth::server
