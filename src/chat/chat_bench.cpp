#include <benchmark/benchmark.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "chat/chat_template.h"
#include "formats/model_files.h"
#include "tokenizer/tokenizer.h"

namespace hearth {
namespace {

// An agent's loop: a request, a call, its result and an answer, again and again.
Conversation agent_conversation(int64_t turns) {
  Conversation conversation{
      {{Role::System, "You are a careful coding agent. Read a file before you change it."}}};
  for (int tool = 0; tool < 30; ++tool) {
    conversation.tools.push_back(
        {fmt::format("tool_{}", tool),
         "Reads part of a file in the project and returns its lines, each with its number.",
         R"({"type": "object", "required": ["path"], "properties": {
      "path": {"type": "string", "description": "The file, relative to the root of the project"},
      "offset": {"type": "integer", "description": "The first line to read"},
      "mode": {"type": "string", "enum": ["text", "hex"], "description": "How to show the bytes"}}})"});
  }
  for (int64_t round = 0; round < turns / 4; ++round) {
    std::string lines;
    for (int line = 0; line < 20; ++line)
      lines += fmt::format("{}\tconst auto value_{} = compute(items[{}], \"label\");\n", line, round * line,
                           round);
    const ToolCall call{fmt::format("call_{}", round), "tool_3",
                        fmt::format(R"({{"path": "src/file_{}.cpp", "offset": 40}})", round)};
    conversation.messages.insert(
        conversation.messages.end(),
        {{Role::User,
          fmt::format(
              "Test {} fails since the last change. Find out why, and tell me what you would do about it.",
              round)},
         {Role::Assistant,
          "",
          "The failure names a file, so the first step is to read the lines around it.",
          {call}},
         {Role::Tool, lines, "", {}, call.id},
         {Role::Assistant,
          "The index is off by one: the loop reads past the last item. I would stop it one step earlier and "
          "add a test."}});
  }
  return conversation;
}

void render_and_tokenize(benchmark::State& state, const char* template_name, const char* vocabulary) {
  const std::string corpus = environment({"HEARTH_CORPUS"});
  if (corpus.empty()) return state.SkipWithError("HEARTH_CORPUS is not set");
  const Tokenizer tokenizer(open_model(fmt::format("{}/vocab/ggml-vocab-{}.gguf", corpus, vocabulary)));
  const ChatTemplate chat({read_file(fmt::format("{}/templates/{}.jinja", corpus, template_name))},
                          &tokenizer);
  const Conversation conversation = agent_conversation(state.range(0));
  while (state.KeepRunning())
    state.counters["tokens"] = static_cast<double>(chat.prompt(conversation).tokens.size());
}
BENCHMARK_CAPTURE(render_and_tokenize, qwen3, "Qwen-Qwen3-0.6B", "qwen2")
    ->Arg(200)
    ->Arg(2000)
    ->Arg(20'000)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(render_and_tokenize, qwen35, "Qwen3.5-4B", "qwen2")
    ->Arg(200)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(render_and_tokenize, llama3, "meta-llama-Llama-3.1-8B-Instruct", "llama-bpe")
    ->Arg(200)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(render_and_tokenize, gemma4, "google-gemma-4-31B-it", "gemma3")
    ->Arg(200)
    ->Arg(2000)
    ->Unit(benchmark::kMillisecond);

// One call with a long argument, four bytes at a time.
void parse_long_call(benchmark::State& state) {
  auto format = std::make_shared<ReplyFormat>();
  CallFormat& calls = format->calls.emplace();
  calls.open = calls.open_at_start = "<tool_call>";
  calls.name_key = "name";
  const std::string text = fmt::format(
      R"(<tool_call>{{"name": "write", "arguments": {{"text": "{:x<{}}"}}}})", "", state.range(0));
  while (state.KeepRunning()) {
    ReplyParser parser({format, {{"write"}}});
    for (size_t at = 0; at < text.size(); at += 4)
      benchmark::DoNotOptimize(parser.push(std::string_view(text).substr(at, 4)));
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(parse_long_call)->Arg(100'000)->Arg(1'000'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hearth
