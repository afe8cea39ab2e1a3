#include "chat/reply_parser.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "chat/call_reader.h"
#include "chat/stop_filter.h"
#include "chat/tags.h"

namespace hearth {
namespace {

using Kind = ReplyDelta::Kind;
constexpr size_t kMostHeaderBytes = 512;
constexpr size_t kMostTagBytes = 32;

// Such a marker could be prose, so only a declared name after it makes a call.
bool is_weak(std::string_view marker) { return !contains(marker, "<") && tags_in(marker).empty(); }

// The tool in a channel header such as "commentary to=functions.get_time json", or nothing.
std::string_view recipient_of(std::string_view header) {
  const size_t to = header.find("to=");
  if (to == kNowhere) return {};
  std::string_view name = header.substr(to + 3);
  name = name.substr(0, name.find_first_of(" \n<"));
  return name.starts_with("functions.") ? name.substr(name.find('.') + 1) : name;
}

}  // namespace

class ReplyParser::State {
 public:
  State(ReplyContext context, const std::vector<std::string>& stop_strings)
      : context_(std::move(context)), stops_(stop_strings) {
    if (context_.format == nullptr) return;
    const ReplyFormat& format = *context_.format;
    const auto pattern = [&](const std::string& marker) { return Pattern(marker, context_.markers); };
    channels_ = format.channels;
    reasoning_open_ = pattern(format.reasoning_open);
    reasoning_close_ = pattern(channels_ ? channel::kEnd : format.reasoning_close);
    content_open_ = pattern(channels_ ? channel::kBody : format.content_open);
    content_close_ = pattern(channels_ ? channel::kEnd : format.content_close);
    if (format.calls && !context_.tools.empty()) calls_.emplace(context_, input_);
    if (format.calls && calls_ && !channels_) {
      open_ = {pattern(format.calls->open), is_weak(format.calls->open)};
      open_at_start_ = {pattern(format.calls->open_at_start), is_weak(format.calls->open_at_start)};
    }
    holds_blanks_ = !open_.pattern.empty() || !content_close_.blanks_before().empty();
    after_marker_ = context_.start == ReplyContext::Start::AfterReasoning;
    if (context_.start == ReplyContext::Start::Turn || after_marker_)
      stage_ = channels_ ? Stage::Header : Stage::Start;
    if (context_.start == ReplyContext::Start::Reasoning) stage_ = Stage::Reasoning;
    has_reasoning_ = context_.prefilled;
  }

  bool is_marker(Token token) const {
    return std::any_of(context_.markers.begin(), context_.markers.end(),
                       [&](const ReplyContext::Marker& marker) { return marker.token == token; });
  }

  std::vector<ReplyDelta> push(std::string_view bytes, bool ordinary) {
    if (input_.ended() || stopped_by() != nullptr) return {};
    input_.add(bytes, ordinary);
    run();
    return std::exchange(deltas_, {});
  }

  std::vector<ReplyDelta> finish() {
    input_.end();
    run();
    if (stage_ != Stage::Reasoning && !after_marker_) {
      if (blanks_.ends_with(content_close_.blanks_before()))
        blanks_.resize(blanks_.size() - content_close_.blanks_before().size());
      add_content({});
    }
    emit(deltas_, Kind::Content, stops_.flush());
    return std::exchange(deltas_, {});
  }

  const std::string* stopped_by() const { return stops_.stopped_by(); }
  bool in_reasoning() const { return stage_ == Stage::Reasoning; }

 private:
  enum class Stage : uint8_t { Start, Reasoning, ContentStart, Content, Call, AfterCall, Header };

  struct Opener {
    Pattern pattern;
    bool weak = false;
  };

  void run() {
    while (stopped_by() == nullptr && step()) {
    }
  }

  // Returns false when it needs more text.
  bool step() {
    if (stage_ == Stage::Call) return read_call();
    if (input_.at == input_.text().size()) return false;
    switch (stage_) {
      case Stage::Start:
        return read_start();
      case Stage::Reasoning:
        return read_reasoning();
      case Stage::ContentStart:
        return read_content_start();
      case Stage::AfterCall:
        return read_after_call();
      case Stage::Header:
        return read_header();
      default:
        return read_content();
    }
  }

  std::string_view text(size_t begin, size_t end) const {
    return std::string_view(input_.text()).substr(begin, end - begin);
  }

  // Consumes `pattern` if it is next. An empty one never is.
  Match take(const Pattern& pattern) {
    return pattern.empty() ? Match::No : input_.match(pattern, input_.at);
  }

  // Whitespace waits until it is known whether text or a marker follows it.
  bool hold_blank() {
    const bool blank = is_blank(input_.text()[input_.at]);
    if (blank) blanks_ += input_.text()[input_.at++];
    return blank;
  }

  // Consumes the next byte and those after it that start no marker, less whitespace that must be held.
  std::string_view take_plain(char marker_start, char other_start) {
    const std::string& all = input_.text();
    const size_t begin = input_.at;
    size_t end = begin + 1;
    while (end < all.size() && all[end] != marker_start && all[end] != other_start) ++end;
    const bool holds = holds_blanks_ || stage_ == Stage::Reasoning;
    while (holds && end > begin + 1 && is_blank(all[end - 1])) --end;
    input_.at = end;
    return text(begin, end);
  }

  void add_content(std::string_view content) {
    blanks_ += content;
    emit(deltas_, Kind::Content, stops_.push(blanks_));
    blanks_.clear();
    has_content_ = true;
    after_marker_ = false;
  }

  // The whitespace between a marker and the content is the template's, but a first line keeps its
  // indentation.
  void drop_leading_blanks() {
    if (has_content_) return;
    if (after_marker_) {
      blanks_.erase(0, blanks_ == " " ? 1 : blanks_.rfind('\n') + 1);
    } else if (blanks_.starts_with(content_open_.blanks_after())) {
      blanks_.erase(0, content_open_.blanks_after().size());
    }
  }

  bool read_start() {
    if (hold_blank()) return true;
    const Match open = take(reasoning_open_);
    if (open == Match::Maybe) return false;
    stage_ = open == Match::Yes ? Stage::Reasoning : Stage::ContentStart;
    // A model whose prompt has closed the reasoning may close it again.
    const Match close = open == Match::No ? take(reasoning_close_) : Match::No;
    if (close == Match::Maybe) stage_ = Stage::Start;
    after_marker_ |= close == Match::Yes;
    return close != Match::Maybe;
  }

  bool read_reasoning() {
    if (hold_blank()) return true;
    // The prompt may have opened the reasoning already.
    const Match reopened = has_reasoning_ || channels_ ? Match::No : take(reasoning_open_);
    const Match close = reopened == Match::No ? take(reasoning_close_) : reopened;
    if (close == Match::Maybe) return false;
    if (close == Match::No) {
      if (has_reasoning_) emit(deltas_, Kind::Reasoning, blanks_);
      emit(deltas_, Kind::Reasoning, take_plain(reasoning_close_.first(), reasoning_close_.first()));
      has_reasoning_ = true;
    } else if (reopened == Match::No) {
      stage_ = channels_ ? Stage::Header : Stage::ContentStart;
      after_marker_ = true;
    }
    blanks_.clear();
    return true;
  }

  bool read_content_start() {
    if (hold_blank()) return true;
    const size_t begin = input_.at;
    const Match content = take(content_open_);
    if (content == Match::Yes) {
      if (input_.match_exactly(content_open_.blanks_after(), input_.at) == Match::Maybe) {
        input_.at = begin;
        return false;
      }
      blanks_.clear();
      after_marker_ = false;
      has_content_ = true;
    }
    Match call = content == Match::No && calls_ ? input_.match(open_at_start_.pattern, input_.at) : Match::No;
    if (call == Match::Yes && open_at_start_.pattern.empty() && open_.pattern.empty()) call = skip_tag();
    if (content == Match::Maybe || call == Match::Maybe) return false;
    stage_ = Stage::Content;
    if (call == Match::Yes) begin_call(begin, open_at_start_.weak);
    return true;
  }

  // A model whose template has no marker for calls may still put a control token before one.
  Match skip_tag() {
    size_t from = input_.at;
    const Match open = input_.match_exactly("<|", from);
    if (open != Match::Yes) return open == Match::No ? Match::Yes : open;
    const std::string_view rest = text(from, from + kMostTagBytes);
    const size_t close = rest.find('>');
    if (close != kNowhere) input_.at = from + close + 1;
    return close != kNowhere || rest.size() == kMostTagBytes ? Match::Yes : input_.exhausted();
  }

  bool read_content() {
    if ((holds_blanks_ || after_marker_) && hold_blank()) return true;
    const size_t begin = input_.at;
    const Match call = take(open_.pattern);
    const Match close = call == Match::No ? take(content_close_) : Match::No;
    if (call == Match::Maybe || close == Match::Maybe) return false;
    if (call == Match::Yes) {
      begin_call(begin, open_.weak);
    } else if (close == Match::Yes) {
      after_marker_ = true;
      if (channels_) stage_ = Stage::Header;
    } else {
      drop_leading_blanks();
      add_content(take_plain(open_.pattern.first(), content_close_.first()));
    }
    return true;
  }

  void begin_call(size_t begin, bool weak) {
    call_begin_ = begin;
    weak_call_ = weak;
    calls_.value().begin(weak);
    stage_ = Stage::Call;
  }

  bool read_call() {
    CallReader& reader = calls_.value();
    std::vector<ReplyDelta> deltas;
    const Progress progress = reader.read(deltas);
    if (!deltas.empty()) emit(deltas_, Kind::Content, stops_.flush());
    deltas_.insert(deltas_.end(), deltas.begin(), deltas.end());
    if (progress == Progress::NeedsMore) return false;
    if (progress == Progress::Done) {
      stage_ = channels_ ? Stage::Content : Stage::AfterCall;
      after_marker_ = true;
      return true;
    }
    if (reader.announced()) deltas_.push_back({Kind::Withdraw, {}});
    // What the reader has consumed is not searched for calls again, which keeps the time linear.
    stage_ = Stage::Content;
    if (input_.at > call_begin_) {
      drop_leading_blanks();
      add_content(text(call_begin_, input_.at));
    }
    return true;
  }

  bool read_after_call() {
    const size_t begin = input_.at;
    const Match between = calls_.value().match_between(input_.at);
    if (between == Match::Yes) {
      begin_call(begin, weak_call_);
      return true;
    }
    if (between == Match::Maybe || calls_.value().match_close(input_.at) == Match::Maybe) return false;
    stage_ = has_content_ ? Stage::Content : Stage::ContentStart;
    return true;
  }

  // Reads up to the body of a message with a channel. Text that is no header is content.
  bool read_header() {
    const size_t begin = input_.at;
    for (size_t end = begin; end - begin < kMostHeaderBytes; ++end) {
      size_t body = end;
      const Match match = input_.match(content_open_, body);
      if (match == Match::Maybe) return false;
      if (match == Match::Yes) return enter_channel(begin, body);
      if (end == input_.text().size()) break;
    }
    stage_ = Stage::Content;
    return true;
  }

  bool enter_channel(size_t begin, size_t body) {
    const std::string_view header = text(begin, body);
    const std::string_view recipient = recipient_of(header);
    input_.at = body;
    if (!recipient.empty() && calls_) {
      begin_call(begin, false);
      calls_->begin_arguments(std::string(recipient));
    } else if (contains(header, "analysis")) {
      stage_ = Stage::Reasoning;
    } else {
      stage_ = Stage::Content;
      if (has_content_) blanks_ = "\n\n";
      after_marker_ = has_content_;
      if (!recipient.empty()) add_content(header);
    }
    return true;
  }

  const ReplyContext context_;
  ReplyInput input_;
  StopFilter stops_;
  std::optional<CallReader> calls_;  // unset if the reply cannot have any
  Pattern reasoning_open_, reasoning_close_, content_open_, content_close_;
  Opener open_, open_at_start_;
  bool channels_ = false;
  bool holds_blanks_ = false;  // whitespace in the content may turn out to belong to a marker

  Stage stage_ = Stage::Content;
  std::string blanks_;
  bool has_reasoning_ = false;
  bool has_content_ = false;
  bool after_marker_ = false;  // only whitespace has come since a marker
  size_t call_begin_ = 0;
  bool weak_call_ = false;
  std::vector<ReplyDelta> deltas_;
};

ReplyParser::ReplyParser(const ReplyContext& context, const std::vector<std::string>& stop_strings)
    : state_(std::make_unique<State>(context, stop_strings)) {}
ReplyParser::ReplyParser(ReplyParser&&) noexcept = default;
ReplyParser& ReplyParser::operator=(ReplyParser&&) noexcept = default;
ReplyParser::~ReplyParser() = default;

std::vector<ReplyDelta> ReplyParser::push(std::string_view bytes, Token token) {
  return state_->push(bytes, !state_->is_marker(token));
}
std::vector<ReplyDelta> ReplyParser::push(std::string_view bytes) { return state_->push(bytes, false); }
std::vector<ReplyDelta> ReplyParser::finish() { return state_->finish(); }
const std::string* ReplyParser::stopped_by() const { return state_->stopped_by(); }
bool ReplyParser::in_reasoning() const { return state_->in_reasoning(); }

void append(Message& message, const std::vector<ReplyDelta>& deltas) {
  for (const ReplyDelta& delta : deltas) {
    switch (delta.kind) {
      case Kind::Reasoning:
        message.reasoning += delta.text;
        break;
      case Kind::Content:
        message.content += delta.text;
        break;
      case Kind::Call:
        message.tool_calls.push_back({delta.call_id, delta.text, {}});
        break;
      case Kind::Arguments:
        message.tool_calls.back().arguments += delta.text;
        break;
      case Kind::Withdraw:
        message.tool_calls.pop_back();
        break;
    }
  }
}

Message parse_reply(const ReplyContext& context, std::string_view text) {
  ReplyParser parser(context);
  Message message{Role::Assistant};
  append(message, parser.push(text));
  append(message, parser.finish());
  return message;
}

}  // namespace hearth
