#include "engine/scores.h"

#include <algorithm>
#include <cmath>

namespace hearth {

float log_total(std::span<const float> logits, float depth) {
  const float largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) {
    if (!(logit < largest - depth)) total += std::exp(logit - largest);
  }
  return largest + static_cast<float>(std::log(total));
}

ScoredToken score(std::span<const float> logits, Token token, size_t top) {
  const float total = log_total(logits);
  ScoredToken scored{token, logits[token] - total};
  if (top == 0 || !std::isfinite(total)) return scored;

  const auto likelier = [](const TokenLogprob& first, const TokenLogprob& second) {
    return first.logprob > second.logprob || (first.logprob == second.logprob && first.token < second.token);
  };
  std::vector<TokenLogprob>& heap = scored.top;  // with the least likely in front
  for (size_t id = 0; id < logits.size(); ++id) {
    const float logprob = logits[id] - total;
    if (heap.size() == top) {
      if (logprob <= heap.front().logprob) continue;
      std::ranges::pop_heap(heap, likelier);
      heap.pop_back();
    }
    heap.push_back({static_cast<Token>(id), logprob});
    std::ranges::push_heap(heap, likelier);
  }
  std::ranges::sort_heap(heap, likelier);
  return scored;
}

}  // namespace hearth
