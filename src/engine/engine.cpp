#include "engine/engine.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "cpu/executor.h"
#include "engine/packed_weights.h"

namespace hearth {
namespace {

Budget fitting_budget(const Model& model, const EngineOptions& options) {
  if (model.pooling != Pooling::None && !options.embeds) {
    fail("this is an embedding or reranking model, which cannot generate text; use `hearth embed`");
  }
  Budget budget(model, options);
  budget.require_fit();
  if (options.context == 0 && budget.context < model.trained_context) {
    log_info(fmt::format("the context is {} tokens, to fit in memory; the model has {}", budget.context,
                         model.trained_context));
  }
  return budget;
}

}  // namespace

struct Engine::State {
  State(const ModelFiles& model_files, const EngineOptions& options)
      : files(model_files),
        model(build_model(files, options.quant, options.context, options.pooling, options.draft_head)),
        budget(fitting_budget(model, options)),
        // Loading takes too long for a turn on threads that other models are using.
        weights(files, model.plan, budget, *std::make_unique<ThreadPool>(budget.settings.threads)),
        shared(options.pool ? options.pool : std::make_shared<SharedPool>(budget.settings.threads)),
        executor(model.plan, budget.layout, *budget.settings.kernels, weights.data(), shared->pool()),
        cache({budget.layout.page_bytes, budget.layout.window_page_bytes, budget.layout.sequence_state_bytes},
              budget.window, budget.cache_capacity_bytes()) {
    rows.reserve(options.step_rows);
    runs.reserve(options.step_rows);
    run_sequences.reserve(options.step_rows);
    outputs.reserve(options.step_outputs);
    copies.reserve(kPageKinds * options.step_rows);
  }

  static PerKind missing_pages(std::span<const Feed> feeds) {
    PerKind total = {};
    for (const Feed& feed : feeds) {
      feed.sequence->slide_window();
      const PerKind missing = feed.sequence->missing_pages(feed.tokens.size());
      for (size_t kind = 0; kind < kPageKinds; ++kind) total[kind] += missing[kind];
    }
    return total;
  }

  // Does all that can fail.
  void admit(std::span<const Feed> feeds) {
    const PerKind missing = missing_pages(feeds);
    bool is_full = cache.lacking_bytes(missing) > 0;
    for (const Feed& feed : feeds) {
      for (const Token token : feed.tokens) {
        if (static_cast<size_t>(token) >= model.vocabulary) {
          fail("token {} is outside the model's vocabulary of {}", token, model.vocabulary);
        }
      }
      const size_t length = feed.sequence->tokens().size() + feed.tokens.size();
      if (model.has_position_table && length > model.trained_context) {
        fail("the text has {} tokens, but this model has positions for only {}", length,
             model.trained_context);
      }
      is_full |= length > budget.context;
    }
    if (is_full) fail("the context of {} tokens is full; use a larger one (-c)", budget.context);
    cache.prepare(missing);
  }

  void add(const Feed& feed) {
    assert(feed.has_drafts ? feed.outputs == feed.tokens.size() : feed.outputs <= feed.tokens.size());
    const size_t begin = feed.sequence->tokens().size();
    const size_t end = begin + feed.tokens.size();
    assert(!model.is_encoder || begin == 0);
    Run& run = runs.emplace_back(feed.sequence->extend(feed.tokens, copies));
    run.first_row = rows.size();
    if (feed.has_drafts) run.journal_row = outputs.size();
    run_sequences.push_back(feed.sequence);
    for (auto position = static_cast<uint32_t>(begin); position < end; ++position) {
      if ((model.is_encoder ? position + 1 : end - position) <= feed.outputs) outputs.push_back(rows.size());
      rows.push_back({feed.tokens[position - begin], position,
                      model.is_encoder ? static_cast<uint32_t>(end) : position + 1,
                      feed.segments.empty() ? 0U : feed.segments[position - begin]});
    }
  }

  void copy_pages() {
    constexpr size_t kPartsPerThread = 2;
    const size_t parts = kPartsPerThread * shared->pool().threads();
    shared->pool().for_each(copies.size() * parts, [&](size_t unit, size_t /*thread*/) {
      const PageCopy& copy = copies[unit / parts];
      const size_t from = copy.bytes * (unit % parts) / parts;
      std::memcpy(copy.to + from, copy.from + from, copy.bytes * (unit % parts + 1) / parts - from);
    });
  }

  // Returns the seconds that compute(step) took.
  template <class Compute>
  double run(std::span<const Feed> feeds, const Compute& compute) {
    admit(feeds);
    rows.clear();
    runs.clear();
    run_sequences.clear();
    outputs.clear();
    copies.clear();
    for (const Feed& feed : feeds) add(feed);
    assert(rows.size() <= budget.settings.rows && outputs.size() <= budget.settings.outputs);

    const SharedPool::Turn turn(*shared);
    const Stopwatch stopwatch;
    copy_pages();
    compute(Step{rows, runs, outputs});
    held_up_others = turn.is_awaited();
    return stopwatch.seconds();
  }

  const ModelFiles& files;
  Model model;
  Budget budget;
  PackedWeights weights;
  std::shared_ptr<SharedPool> shared;
  cpu::Executor executor;
  CacheMemory cache;
  // The last step.
  std::vector<Row> rows;
  std::vector<Run> runs;
  std::vector<const Sequence*> run_sequences;
  std::vector<uint32_t> outputs;
  std::vector<PageCopy> copies;
  bool held_up_others = false;
};

Engine::Engine(const ModelFiles& files, const EngineOptions& options)
    : state_(std::make_unique<State>(files, options)) {}

Engine::~Engine() = default;

size_t Engine::context() const { return state_->budget.context; }
size_t Engine::vocabulary() const { return state_->model.vocabulary; }
size_t Engine::threads() const { return state_->budget.settings.threads; }
size_t Engine::step_rows() const { return state_->budget.settings.rows; }
std::span<const double> Engine::op_seconds() const { return state_->executor.op_seconds(); }
size_t Engine::step_outputs() const { return state_->budget.settings.outputs; }
const Model& Engine::model() const { return state_->model; }
const Budget& Engine::budget() const { return state_->budget; }
bool Engine::held_up_others() const { return state_->held_up_others; }
CacheMemory& Engine::cache() { return state_->cache; }
const std::shared_ptr<SharedPool>& Engine::pool() const { return state_->shared; }

// What one page of tokens leaves in the cache stands for settings, kernels and layouts, so no version number
// has to be kept in step with them.
uint64_t Engine::stamp() {
  const cpu::Settings& settings = budget().settings;
  std::string facts = fmt::format("{} {} {} {};", settings.kernels->name, settings.key_bits,
                                  settings.value_bits, budget().window);
  for (const MappedFile& file : state_->files.mappings) facts += file.identity();
  std::vector<Token> tokens(std::min({kPagePositions, context(), step_rows()}));
  for (size_t at = 0; at < tokens.size(); ++at) tokens[at] = static_cast<Token>(at * 7919 % vocabulary());
  Sequence probe = new_sequence();
  const Feed feed{&probe, tokens};
  step({&feed, 1});

  uint64_t hash =
      hash_bytes(facts.append(reinterpret_cast<const char*>(logits(0).data()), logits(0).size_bytes()));
  const Checkpoint checkpoint = probe.checkpoint(Holder::User);
  for (const PageTable* table : {&probe.pages(), &checkpoint.window_pages, &checkpoint.state}) {
    for (const char* page : table->held()) hash = hash_bytes({page, table->page_bytes()}, hash);
  }
  return hash;
}

Sequence Engine::new_sequence() { return {state_->cache, context()}; }

size_t Engine::lacking_bytes(std::span<const Feed> feeds) {
  return state_->cache.lacking_bytes(State::missing_pages(feeds));
}

double Engine::step(std::span<const Feed> feeds) {
  return state_->run(feeds, [&](const Step& step) { state_->executor.run(step); });
}

double Engine::guess(std::span<const Feed> feeds, std::span<std::vector<float>* const> hidden) {
  return state_->run(feeds, [&](const Step& step) { state_->executor.guess(step, hidden); });
}

void Engine::accept(Sequence& sequence, size_t count) {
  State& state = *state_;
  const Run& run =
      state.runs[std::ranges::find(state.run_sequences, &sequence) - state.run_sequences.begin()];
  assert(run.journal_row && count > 0 && count <= run.rows);
  sequence.drop_drafts(sequence.tokens().size() - run.rows + count);
  if (run.state == nullptr) return;
  const SharedPool::Turn turn(*state.shared);
  state.executor.replay({state.rows, state.runs, state.outputs}, run, count);
}

std::span<float> Engine::logits(size_t output) { return state_->executor.result(output); }

}  // namespace hearth
