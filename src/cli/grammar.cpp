#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/file.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "grammar/compile.h"
#include "grammar/matcher.h"

namespace hearth {
namespace {

struct CheckFlags {
  std::optional<std::string> schema_file;
  std::optional<std::string> grammar_file;
  std::string text_file;
};

// Returns the exit status.
int check(const CheckFlags& flags) {
  if (flags.schema_file.has_value() == flags.grammar_file.has_value()) {
    fail("give either --json-schema FILE or --grammar-file FILE");
  }
  const std::string source = read_text_file(flags.schema_file.value_or(flags.grammar_file.value_or("")));
  const grammar::Grammar rules =
      flags.schema_file ? grammar::compile_json_schema(source) : grammar::compile_gbnf(source);
  const std::string text = read_text_file(flags.text_file);

  // Whitespace around a JSON value is not part of it.
  const size_t begin = flags.schema_file ? std::min(text.find_first_not_of(" \t\r\n"), text.size()) : 0;
  const size_t end = flags.schema_file ? std::max(begin, text.find_last_not_of(" \t\r\n") + 1) : text.size();
  const std::optional<size_t> mismatch =
      grammar::find_mismatch(rules, std::string_view(text).substr(begin, end - begin));
  if (!mismatch) {
    fmt::print("accepted\n");
    return 0;
  }
  const size_t at = begin + *mismatch;
  const std::string_view before = std::string_view(text).substr(0, at);
  const std::string rest = text.substr(at, std::min<size_t>(text.find('\n', at + 1) - at, 40));
  fmt::print("rejected at line {}, column {} (byte {}): {}\n", std::ranges::count(before, '\n') + 1,
             at - (before.rfind('\n') + 1) + 1, at,
             at == end         ? "the text ends too soon"
             : rest[0] == '\n' ? "unexpected line break"
                               : "unexpected " + printable(rest));
  return 1;
}

}  // namespace

Command grammar_command() {
  const auto flags = std::make_shared<CheckFlags>();
  const auto run = [flags] {
    int status = 2;
    try {
      status = check(*flags);
    } catch (const Error& error) {
      fmt::print(stderr, "hearth: error: {}\n", printable(error.what()));
    }
    if (status != 0) std::exit(status);
  };
  const Command check_command = {
      "check",
      "Say whether a text matches: exits with 0 if so, 1 if not, 2 if the schema or grammar is refused",
      {{"--json-schema,--json-schema-file", &flags->schema_file, "File with a JSON Schema"},
       {"--grammar-file", &flags->grammar_file, "File with a GBNF grammar"},
       {"text_file", &flags->text_file, "File with the text", true}},
      run};
  return {"grammar", "Try out a JSON Schema or a GBNF grammar", {}, {}, {check_command}};
}

}  // namespace hearth
