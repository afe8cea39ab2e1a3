#include "engine/replay.h"

#include <future>

#include "base/error.h"

namespace hearth {
namespace {

class Script : public Recipient {
 public:
  Script(std::span<const Token> reply, bool teaches) : reply_(reply), teaches_(teaches) {}

  std::future<Timings> result() { return result_.get_future(); }

  void mask(std::span<float> logits) override { logits[reply_[taken_]] = -kBannedLogit; }
  std::optional<Finish> take(ScoredToken /*token*/) override {
    ++taken_;
    return std::nullopt;
  }
  // A pass without drafts must not give the reply away to the pass with them.
  size_t answer_begin() const override { return teaches_ ? 0 : taken_; }
  void finish(Finish /*reason*/, const Timings& timings) override { result_.set_value(timings); }
  void fail(const std::string& message) override {
    result_.set_exception(std::make_exception_ptr(Error(message)));
  }

 private:
  std::span<const Token> reply_;
  bool teaches_;
  size_t taken_ = 0;
  std::promise<Timings> result_;
};

}  // namespace

Timings replay(Scheduler& scheduler, const Trace& trace, size_t count, bool use_drafts) {
  const auto script = std::make_shared<Script>(trace.reply, use_drafts);
  std::future<Timings> result = script->result();
  scheduler.submit({{.prompt = std::make_shared<std::vector<Token>>(trace.prompt),
                     .recipient = script,
                     .max_tokens = std::min(count, trace.reply.size()),
                     .use_drafts = use_drafts}});
  return result.get();
}

}  // namespace hearth
