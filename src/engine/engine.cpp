#include "engine/engine.h"

#include <cassert>

#include "base/error.h"
#include "base/log.h"
#include "cache/page_table.h"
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

struct Sequence::State {
  State(PagePool& pool, PagePool& window_pool, const Budget& budget)
      : pages(pool, budget.context), window_pages(window_pool, budget.context), window(budget.window) {
    tokens.reserve(budget.context);
    if (const size_t bytes = budget.layout.sequence_state_bytes) recurrent.emplace(bytes).commit(bytes);
  }

  // The first position that a token at `position` sees in layers with a window.
  size_t window_begin(size_t position) const { return position + 1 - std::min(position + 1, window); }

  std::vector<Token> tokens;
  PageTable pages;
  PageTable window_pages;
  size_t window;  // 0 if no layer has one
  std::optional<Reservation> recurrent;
};

Sequence::Sequence(std::unique_ptr<State> state) : state_(std::move(state)) {}
Sequence::Sequence(Sequence&&) noexcept = default;
Sequence& Sequence::operator=(Sequence&&) noexcept = default;
Sequence::~Sequence() = default;

std::span<const Token> Sequence::tokens() const { return state_->tokens; }

void Sequence::truncate(size_t length) {
  if (length >= state_->tokens.size()) return;
  if (state_->recurrent || state_->window_begin(length) < state_->window_pages.first_position()) length = 0;
  state_->tokens.resize(length);
  state_->pages.resize(length);
  if (state_->window != 0) state_->window_pages.resize(length);
}

struct Engine::State {
  State(const ModelFiles& files, const EngineOptions& options)
      : model(build_model(files, options.quant, options.context, options.pooling)),
        budget(fitting_budget(model, options)),
        pool(budget.settings.threads),
        weights(files, model.plan, budget, pool),
        executor(model.plan, budget.layout, *budget.settings.kernels, weights.data(), pool),
        pages(budget.layout.page_bytes, budget.pages(budget.context)),
        window_pages(budget.layout.window_page_bytes, budget.pages(budget.context)) {
    rows.reserve(options.step_rows);
    runs.reserve(options.step_rows);
    outputs.reserve(options.step_outputs);
  }

  // Does all that can fail, and changes no sequence.
  void admit(std::span<const Feed> feeds) {
    size_t missing = 0;
    for (const Feed& feed : feeds) {
      for (const Token token : feed.tokens) {
        if (static_cast<size_t>(token) >= model.vocabulary) {
          fail("token {} is outside the model's vocabulary of {}", token, model.vocabulary);
        }
      }
      const Sequence::State& sequence = *feed.sequence->state_;
      const size_t length = sequence.tokens.size() + feed.tokens.size();
      if (model.has_position_table && length > model.trained_context) {
        fail("the text has {} tokens, but this model has positions for only {}", length,
             model.trained_context);
      }
      missing += sequence.pages.missing_pages(length);
    }
    if (missing > pages.available())
      fail("the context of {} tokens is full; use a larger one (-c)", budget.context);
    pages.prepare(missing);
    if (budget.window != 0) window_pages.prepare(missing);
  }

  void add(const Feed& feed) {
    assert(feed.outputs <= feed.tokens.size());
    Sequence::State& sequence = *feed.sequence->state_;
    assert(!model.is_encoder || sequence.tokens.empty());
    const size_t end = sequence.tokens.size() + feed.tokens.size();
    sequence.pages.resize(end);
    if (sequence.window != 0) {
      sequence.window_pages.drop_before(sequence.window_begin(sequence.tokens.size()));
      sequence.window_pages.resize(end);
    }
    runs.push_back({rows.size(), feed.tokens.size(), sequence.pages.pages(), sequence.window_pages.pages(),
                    sequence.recurrent ? sequence.recurrent->data() : nullptr});
    for (const Token token : feed.tokens) {
      const auto position = static_cast<uint32_t>(sequence.tokens.size());
      if ((model.is_encoder ? position + 1 : end - position) <= feed.outputs) outputs.push_back(rows.size());
      rows.push_back({token, position, model.is_encoder ? static_cast<uint32_t>(end) : position + 1,
                      feed.segments.empty() ? 0U : feed.segments[feed.tokens.size() - (end - position)]});
      sequence.tokens.push_back(token);
    }
  }

  Model model;
  Budget budget;
  ThreadPool pool;
  PackedWeights weights;
  cpu::Executor executor;
  PagePool pages;
  PagePool window_pages;
  std::vector<Row> rows;
  std::vector<Run> runs;
  std::vector<uint32_t> outputs;
};

Engine::Engine(const ModelFiles& files, const EngineOptions& options)
    : state_(std::make_unique<State>(files, options)) {}

Engine::~Engine() = default;

size_t Engine::context() const { return state_->budget.context; }
size_t Engine::vocabulary() const { return state_->model.vocabulary; }
size_t Engine::threads() const { return state_->pool.threads(); }
size_t Engine::step_rows() const { return state_->budget.settings.rows; }
std::span<const double> Engine::op_seconds() const { return state_->executor.op_seconds(); }
const Model& Engine::model() const { return state_->model; }

Sequence Engine::new_sequence() {
  return Sequence(std::make_unique<Sequence::State>(state_->pages, state_->window_pages, state_->budget));
}

void Engine::step(std::span<const Feed> feeds) {
  State& state = *state_;
  state.admit(feeds);
  state.rows.clear();
  state.runs.clear();
  state.outputs.clear();
  for (const Feed& feed : feeds) state.add(feed);
  assert(state.rows.size() <= step_rows() && state.outputs.size() <= state.budget.settings.outputs);
  state.executor.run({state.rows, state.runs, state.outputs});
}

std::span<float> Engine::logits(size_t output) { return state_->executor.result(output); }

}  // namespace hearth
