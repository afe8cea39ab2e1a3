#include "draft/ngram_map.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "base/token_span.h"

namespace hearth {
namespace {

constexpr uint64_t kFactor = 0x9E3779B97F4A7C15;
constexpr size_t kCandidates = 8;     // tried for each key
constexpr size_t kLongestMatch = 64;  // longer ones count as equal
constexpr int kLeastSlotBits = 10;

constexpr auto kPowers = [] {
  std::array<uint64_t, 16> powers = {1};
  for (size_t exponent = 1; exponent < powers.size(); ++exponent)
    powers[exponent] = powers[exponent - 1] * kFactor;
  return powers;
}();

}  // namespace

uint32_t& NgramMap::latest(size_t key, size_t position) {
  const size_t length = kKeyLengths[key];
  const uint64_t hash = hashes_[position] - hashes_[position - length] * kPowers[length];
  return indexes_[key].latest[(hash ^ hash >> 29) * kFactor >> (64 - slot_bits_)];
}

void NgramMap::index_from(size_t position) {
  const size_t size = tokens_.size();
  hashes_.resize(size + 1);
  for (size_t at = position; at < size; ++at) hashes_[at + 1] = (hashes_[at] + tokens_[at] + 1) * kFactor;
  accepted_.resize(size);
  if (slot_bits_ == 0 || size >> slot_bits_ != 0) {
    slot_bits_ = std::max<int>(kLeastSlotBits, std::bit_width(size) + 1);
    for (Index& index : indexes_) index.latest.assign(size_t{1} << slot_bits_, 0);
    position = 0;
  }
  for (size_t key = 0; key < kKeyLengths.size(); ++key) {
    indexes_[key].earlier.resize(size);
    for (size_t at = std::max(position, kKeyLengths[key]); at < size; ++at) {
      indexes_[key].earlier[at] = std::exchange(latest(key, at), at);
    }
  }
}

size_t NgramMap::update(std::span<const Token> tokens) {
  const size_t kept = common_prefix(tokens_, tokens);
  const size_t changed = tokens_.size() + tokens.size() - 2 * kept;
  for (size_t key = 0; key < kKeyLengths.size(); ++key) {
    for (size_t at = tokens_.size(); at-- > std::max(kept, kKeyLengths[key]);) {
      latest(key, at) = indexes_[key].earlier[at];
    }
  }
  tokens_.resize(kept);
  accepted_.resize(kept);
  tokens_.insert(tokens_.end(), tokens.begin() + static_cast<ptrdiff_t>(kept), tokens.end());
  index_from(kept);
  followed_.reset();
  return changed;
}

void NgramMap::push(Token token) {
  if (followed_ && tokens_[followed_->position] == token) {
    followed_ = {followed_->position + 1, followed_->length + 1};
    accepted_[followed_from_] = std::min<size_t>(followed_->position - followed_from_, UINT8_MAX);
  } else {
    followed_.reset();
  }
  tokens_.push_back(token);
  index_from(tokens_.size() - 1);
}

size_t NgramMap::match_length(size_t position) const {
  size_t length = 0;
  while (length < std::min(position, kLongestMatch) &&
         tokens_[position - 1 - length] == tokens_[tokens_.size() - 1 - length]) {
    ++length;
  }
  return length;
}

std::optional<NgramMap::Match> NgramMap::best_match(size_t key) {
  std::array<size_t, kCandidates> places{};
  size_t count = 0;
  size_t longest = kKeyLengths[key];
  if (tokens_.size() < longest) return std::nullopt;
  size_t position = latest(key, tokens_.size());
  for (size_t tried = 0; tried < kCandidates && position != 0; ++tried) {
    const size_t length = match_length(position);
    if (length > longest) count = 0;
    longest = std::max(longest, length);
    if (length == longest) places[count++] = position;
    position = indexes_[key].earlier[position];
  }
  if (count == 0) return std::nullopt;

  const std::span<const size_t> equals(places.data(), count);
  const auto votes = [&](size_t place) -> size_t {
    return std::ranges::count_if(equals, [&](size_t other) { return tokens_[other] == tokens_[place]; });
  };
  const size_t best = std::ranges::max(
      equals, {}, [&](size_t place) { return std::tuple(votes(place), accepted_[place], place); });
  return Match{best, longest, votes(best) < count};
}

std::optional<NgramMap::Match> NgramMap::find() {
  if (followed_ && followed_->length >= kLongestMatch) return followed_;
  for (size_t key = 0; key < kKeyLengths.size(); ++key) {
    const std::optional<Match> match = best_match(key);
    if (!match) continue;
    // Where the followed place is as good as any, it is the one being copied.
    if (followed_ && followed_->length >= match->length && !match->contested) break;
    if (followed_ && followed_->length > match->length) break;
    followed_ = match;
    followed_from_ = match->position;
    accepted_[followed_from_] = 0;
    break;
  }
  return followed_;
}

}  // namespace hearth
