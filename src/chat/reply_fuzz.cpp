#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "chat/chat_template.h"
#include "chat/literal_reader.h"
#include "tokenizer/unicode.h"

namespace hearth {
namespace {

// One for each fixture template with calls. The fuzzer runs in the root of the repository.
std::vector<ReplyContext> load_contexts() {
  const Tool tool{"f", "",
                  R"({"properties": {"s": {"type": "string"}, "n": {"type": ["integer", "string"]}}})"};
  std::vector<ReplyContext> contexts;
  for (const char* name :
       {"json", "tagged", "typed_tags", "python", "quoted", "header", "bare", "channels"}) {
    const ChatTemplate chat({read_file((std::filesystem::path("tests/fixtures/chat") / name) += ".jinja")});
    contexts.push_back(chat.prompt({{{Role::User, "hello"}}, {tool}}).reply);
  }
  return contexts;
}

Message parse(const ReplyContext& context, const std::vector<std::string>& stops, std::string_view text,
              size_t piece) {
  ReplyParser parser(context, stops);
  Message message;
  const auto take = [&](const std::vector<ReplyDelta>& deltas) {
    for (const ReplyDelta& delta : deltas) {
      if (tokenizer::valid_prefix(delta.text) != delta.text.size()) std::abort();
    }
    append(message, deltas);
  };
  for (size_t at = 0; at < text.size(); at += piece) take(parser.push(text.substr(at, piece)));
  take(parser.finish());
  return message;
}

}  // namespace
}  // namespace hearth

// The first byte picks the format and the stop strings. The result must not depend on the size of the pieces.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hearth;
  static const std::vector<ReplyContext> kContexts = load_contexts();
  if (size == 0) return 0;
  const ReplyContext& context = kContexts[data[0] % kContexts.size()];
  const auto stops =
      (data[0] & 8) != 0 ? std::vector<std::string>{"a<", "\n\n", "é"} : std::vector<std::string>{};
  const std::string_view text(reinterpret_cast<const char*>(data) + 1, size - 1);
  const Message whole = parse(context, stops, text, size);
  if (parse(context, stops, text, 1) != whole || parse(context, stops, text, 2 + data[0] / 16) != whole)
    std::abort();
  for (const ToolCall& call : whole.tool_calls) {
    if (!call.arguments.starts_with('{') || !LiteralReader::convert(call.arguments)) std::abort();
  }
  return 0;
}
