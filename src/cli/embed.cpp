#include <fmt/compile.h>
#include <fmt/format.h>

#include "base/error.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "cli/text_records.h"
#include "service/embedder.h"

namespace hearth {
namespace {

// Read before they are embedded and written: enough to fill many steps.
constexpr size_t kBatchTokens = 16384;

struct Flags {
  ModelFlags model;
  std::vector<std::string> texts;
  std::optional<std::string> file;
  std::string format;
  std::string field = "text";
  std::optional<std::string> query;
  std::string pooling;
  bool no_normalize = false;
};

// Collects texts, and writes a line for each: a JSON array, or a score.
class Batch {
 public:
  Batch(Embedder& embedder, const Flags& flags) : embedder_(embedder), flags_(flags) {}

  bool is_full() const { return tokens_ >= kBatchTokens; }

  void add(std::string_view text) {
    inputs_.push_back(flags_.query ? embedder_.pair_input(*flags_.query, text) : embedder_.text_input(text));
    tokens_ += inputs_.back().tokens.size();
  }

  void flush() {
    const std::vector<float> results = embedder_.run(inputs_, !flags_.no_normalize);
    const size_t size = embedder_.dimensions();
    fmt::memory_buffer lines;
    for (size_t at = 0; at < results.size(); ++at) {
      if (!embedder_.ranks()) lines.push_back(at % size == 0 ? '[' : ',');
      fmt::format_to(fmt::appender(lines), FMT_COMPILE("{}"), results[at]);
      if ((at + 1) % size == 0) lines.append(std::string_view(embedder_.ranks() ? "\n" : "]\n"));
    }
    write_output({lines.data(), lines.size()});
    inputs_.clear();
    tokens_ = 0;
  }

 private:
  Embedder& embedder_;
  const Flags& flags_;
  std::vector<Embedder::Input> inputs_;
  size_t tokens_ = 0;
};

void embed_records(TextRecords& records, Batch& batch) {
  while (true) {
    try {
      const std::optional<std::string> text = records.next();
      if (!text) return;
      batch.add(*text);
    } catch (const Error& error) {
      batch.flush();  // so the output ends just before the line at fault
      fail("line {}: {}", records.line_number(), error.what());
    }
    // A program that writes a line and waits gets its answer.
    if (batch.is_full() || !records.has_more_now()) batch.flush();
  }
}

void embed(const Flags& flags) {
  if (!flags.model.model && !flags.model.repository) {
    fail("name an embedding model, such as -m sentence-transformers/all-MiniLM-L6-v2");
  }
  if (flags.file && !flags.texts.empty()) fail("give either texts or -f, not both");
  if (!flags.file && flags.texts.empty() && is_terminal(stdin)) {
    fail("give the texts as arguments, with -f FILE, or through a pipe");
  }
  std::optional<TextRecords> records;
  if (flags.texts.empty()) records.emplace(flags.file.value_or("-"), flags.format, flags.field);
  const Pooling pooling = pooling_named(flags.pooling);
  OpenedModel opened = flags.model.open();
  opened.options.pooling = pooling;
  Embedder embedder(std::move(opened.files), opened.options);
  if (embedder.ranks() && !flags.query) fail("this model is a reranker; give the query with --query");
  if (!embedder.ranks() && flags.query) fail("--query needs a reranker, but this model gives vectors");

  Batch batch(embedder, flags);
  for (const std::string& text : flags.texts) batch.add(text);
  if (records) embed_records(*records, batch);
  batch.flush();
}

}  // namespace

Command embed_command() {
  const auto flags = std::make_shared<Flags>();
  return {
      "embed", "Write a vector for each line of text, or score each against a query",
      flags->model.engine_flags(
          {{"texts", &flags->texts, "The texts (default: the lines of standard input)"},
           {"-p,--prompt", &flags->texts, ""},
           {"-f,--file", &flags->file, "Read the texts from a file"},
           {"--input-format", &flags->format, "lines or jsonl (default: by the extension and first line)"},
           {"--field", &flags->field, "The member of each JSON line that holds the text (default: text)"},
           {"--query", &flags->query, "With a reranker: the query to score each text against"},
           {"--pooling", &flags->pooling, "mean, cls, last or rank (default: the model's own)"},
           {"--no-normalize", &flags->no_normalize, "Do not scale vectors to length 1"}}),
      [flags] { embed(*flags); }};
}

}  // namespace hearth
