#include "service/guide.h"

#include <algorithm>
#include <bit>

#include "engine/job.h"

namespace hearth {
namespace {

constexpr size_t kMostForcedBytes = 48;
constexpr size_t kMostCached = 16;
// A larger grammar is compiled each time, which bounds the cache's memory.
constexpr size_t kMostCachedSteps = 1'000'000;

void ban_others(const grammar::TokenMask& mask, std::span<float> logits) {
  for (size_t begin = 0; begin < logits.size(); begin += 64) {
    const std::span<float> block = logits.subspan(begin, std::min<size_t>(64, logits.size() - begin));
    uint64_t banned = ~mask[begin / 64] & (~uint64_t{0} >> (64 - block.size()));
    if (banned == ~uint64_t{0}) {
      std::fill_n(block.begin(), 64, kBannedLogit);
      continue;
    }
    for (; banned != 0; banned &= banned - 1) block[std::countr_zero(banned)] = kBannedLogit;
  }
}

}  // namespace

Guide::Guide(std::shared_ptr<const ReplyGrammar> rules, std::shared_ptr<const grammar::TokenTrie> trie,
             std::vector<Token> end_tokens, bool in_reasoning)
    : rules_(std::move(rules)),
      trie_(std::move(trie)),
      end_tokens_(std::move(end_tokens)),
      in_reasoning_(in_reasoning) {
  if (rules_->binds_turn && !in_reasoning) matcher_.emplace(rules_->grammar, *trie_, rules_->from_start, "");
}

grammar::Matcher Guide::matcher_after_trigger(std::string_view rest) const {
  return {rules_->grammar, *trie_, rules_->binds_turn ? rules_->after_reasoning : rules_->grammar.root,
          std::string(rest)};
}

// A token may finish a trigger that is spelled out, and go on into what is bound.
void Guide::ban_bad_crossings(std::span<float> logits) const {
  const std::string_view missing = std::string_view(rules_->trigger).substr(tail_.size());
  for (const Token token : trie_->starting_with(missing)) {
    if (!matcher_after_trigger(trie_->piece(token).substr(missing.size())).is_alive())
      logits[token] = kBannedLogit;
  }
}

void Guide::mask(std::span<float> logits) {
  if (awaits_trigger() && !tail_.empty()) ban_bad_crossings(logits);
  if (!matcher_ && !rules_->binds_turn) return;
  std::vector<float> ends;
  ends.reserve(end_tokens_.size());
  for (const Token token : end_tokens_) ends.push_back(is_complete() ? logits[token] : kBannedLogit);
  if (matcher_) ban_others(matcher_->mask(), logits);
  for (size_t index = 0; index < ends.size(); ++index) logits[end_tokens_[index]] = ends[index];
}

bool Guide::allows(Token token) {
  if (std::ranges::count(end_tokens_, token) > 0) return is_complete() || (!matcher_ && !rules_->binds_turn);
  return !matcher_ || grammar::is_allowed(matcher_->mask(), token);
}

void Guide::take(Token token, bool in_reasoning) {
  const bool was_in_reasoning = std::exchange(in_reasoning_, in_reasoning);
  if (matcher_) {
    matcher_->accept(token);
    if (in_reasoning || (!rules_->binds_turn && matcher_->is_complete())) matcher_.reset();
    return;
  }
  const std::string& trigger = rules_->trigger;
  std::optional<std::string> rest;
  if (rules_->trigger_token == token) rest = "";
  if (!rules_->trigger_token) {
    tail_ += trie_->piece(token);
    if (const size_t at = tail_.find(trigger); at != std::string::npos)
      rest = tail_.substr(at + trigger.size());
    while (!tail_.empty() && (tail_ == trigger || !trigger.starts_with(tail_))) tail_.erase(0, 1);
  }
  if (in_reasoning || (!rules_->binds_turn && (was_in_reasoning || !rest))) return;
  tail_.clear();
  matcher_ = matcher_after_trigger(rest.value_or(""));
  if (matcher_->is_alive()) return;
  if (rules_->binds_turn) fail("the model ran from its reasoning into an answer that the constraint forbids");
  matcher_.reset();
}

// The longest tokens from the left. The last one is left out, as the model may join it with what follows.
std::span<const Token> Guide::forced(const Tokenizer& tokenizer) {
  forced_.clear();
  const std::string text = matcher_ ? matcher_->forced_text(kMostForcedBytes) : "";
  for (size_t at = 0, size = text.size(); size > 0; --size) {
    const std::optional<Token> token = tokenizer.find(std::string_view(text).substr(at, size));
    if (!token || static_cast<size_t>(*token) >= trie_->size()) continue;
    at += size;
    if (at == text.size()) break;
    forced_.push_back(*token);
    size = text.size() - at + 1;
  }
  return forced_;
}

std::shared_ptr<const Guide> Guides::make(const Request& request, const ReplyContext& context,
                                          const Tokenizer& tokenizer, size_t vocabulary,
                                          const std::vector<Token>& end_tokens) {
  const auto* conversation = std::get_if<Conversation>(&request.prompt);
  const std::string named_tool = conversation != nullptr ? conversation->named_tool : "";
  const bool must_call = conversation != nullptr && (conversation->must_call || !named_tool.empty());
  if (request.constraint.kind == Constraint::Kind::None && context.tools.empty() && !must_call)
    return nullptr;

  Entry entry{context.format,
              fmt::format("{} {} {}", static_cast<int>(request.constraint.kind),
                          static_cast<int>(context.start), must_call),
              nullptr};
  const auto add = [&](const std::string& text) { entry.key += fmt::format(" {}:{}", text.size(), text); };
  for (const std::string* text : {&request.cache_scope, &request.constraint.text, &named_tool}) add(*text);
  for (const Tool& tool : context.tools) {
    add(tool.name);
    add(tool.parameters);
  }

  std::unique_lock lock(mutex_);
  const auto known = std::ranges::find_if(
      entries_, [&](const Entry& one) { return one.format == entry.format && one.key == entry.key; });
  if (known != entries_.end()) {
    entry.rules = known->rules;
    entries_.erase(known);
  } else {
    lock.unlock();
    entry.rules = compile_reply_grammar(context, request.constraint, must_call, named_tool);
    if (entry.rules == nullptr) return nullptr;
    lock.lock();
  }
  if (trie_ == nullptr) trie_ = std::make_shared<grammar::TokenTrie>(tokenizer, vocabulary);
  auto guide = std::make_shared<Guide>(entry.rules, trie_, end_tokens,
                                       context.start == ReplyContext::Start::Reasoning);
  if (entry.rules->steps + entry.key.size() / 16 <= kMostCachedSteps) entries_.push_front(std::move(entry));
  if (entries_.size() > kMostCached) entries_.pop_back();
  return guide;
}

}  // namespace hearth
