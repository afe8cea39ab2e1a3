#include <fmt/format.h>

#include <charconv>
#include <cstdio>
#include <iterator>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/unicode.h"

namespace hearth {
namespace {

struct Flags {
  ModelFlags model;
  std::optional<std::string> text;
  std::vector<std::string> ids;
  std::optional<std::string> file;
  bool only_ids = false;
  bool no_bos = false;
  bool no_parse_special = false;
};

std::string read_input(const std::optional<std::string>& given, const std::optional<std::string>& file,
                       std::string_view what, size_t most_bytes) {
  if (given && file) fail("give either the {} or -f, not both", what);
  if (given) return *given;
  if (file && *file != "-") return read_file(*file, most_bytes);
  if (!file && is_terminal(stdin)) fail("give the {} as an argument, with -f FILE, or through a pipe", what);
  return read_standard_input(most_bytes);
}

// A piece on one line, with escapes for what would not show.
void append_escaped(std::string& line, std::string_view piece) {
  constexpr std::string_view kEscaped = "\n\r\t\\'";
  for (size_t at = 0; at < piece.size();) {
    const tokenizer::Character character = tokenizer::character_at(piece, at);
    const std::string_view bytes = piece.substr(at, character.size);
    if (const size_t escape = kEscaped.find(piece[at]); escape != std::string_view::npos) {
      line += {'\\', "nrt\\'"[escape]};
    } else if (!character.valid() || character.code < ' ' ||
               (character.code >= 0x7F && character.code < 0xA0)) {
      for (const uint8_t byte : bytes) line += fmt::format("\\x{:02X}", byte);
    } else {
      line += bytes;
    }
    at += character.size;
  }
}

void tokenize(const Flags& flags) {
  const std::string text = read_input(flags.text, flags.file, "text", limits::kPromptBytes);
  const Tokenizer tokenizer(flags.model.open_vocabulary());
  const std::vector<Token> tokens =
      tokenizer.encode(text, {.add_special = !flags.no_bos, .parse_special = !flags.no_parse_special});
  std::string output;
  if (flags.only_ids) {
    output = "[";
    for (const Token token : tokens) {
      const fmt::format_int digits(token);
      output.append(output.size() > 1 ? ", " : "").append(digits.data(), digits.size());
    }
    output += "]\n";
  } else {
    for (const Token token : tokens) {
      fmt::format_to(std::back_inserter(output), "{:6} -> '", token);
      append_escaped(output, tokenizer.piece(token));
      output += "'\n";
    }
  }
  write_output(output);
}

// A JSON array, ids between spaces or commas, or the lines that `tokenize` prints.
std::vector<Token> parse_ids(std::string_view text, size_t vocabulary) {
  constexpr std::string_view kSeparators = " \t\r\n,[]";
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<Token> tokens;
  for (size_t at = 0; (at = text.find_first_not_of(kSeparators, at)) != std::string_view::npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
    if (word == "->" && !tokens.empty()) {
      at = text.find('\n', at);
      continue;
    }
    size_t id = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), id);
    if (error != std::errc() || end != word.end() || id >= vocabulary) {
      fail("'{:.40}' is not a token id; this model's are 0 to {}", word, vocabulary - 1);
    }
    tokens.push_back(static_cast<Token>(id));
    at += word.size();
  }
  return tokens;
}

void detokenize(const Flags& flags) {
  constexpr size_t kBytesPerId = 16;
  std::optional<std::string> given;
  if (!flags.ids.empty()) given = fmt::format("{}", fmt::join(flags.ids, " "));
  const std::string ids = read_input(given, flags.file, "ids", kBytesPerId * limits::kPromptBytes);
  const Tokenizer tokenizer(flags.model.open_vocabulary());
  const std::string text = tokenizer.decode(parse_ids(ids, tokenizer.size()));
  write_output(is_terminal(stdout) ? printable(text) + '\n' : text);
}

}  // namespace

Command tokenize_command() {
  const auto flags = std::make_shared<Flags>();
  return {
      "tokenize", "Show the tokens of a text",
      flags->model.source_flags(
          {{"text", &flags->text, "The text (default: standard input)"},
           {"-p,--prompt", &flags->text, ""},
           {"-f,--file", &flags->file, "Read the text from a file, byte for byte"},
           {"--ids", &flags->only_ids, "Print only the ids, as a JSON array"},
           {"--no-bos", &flags->no_bos, "Add no BOS or other token around the text"},
           {"--no-parse-special", &flags->no_parse_special, "Read control tokens' spellings as plain text"}}),
      [flags] { tokenize(*flags); }};
}

Command detokenize_command() {
  const auto flags = std::make_shared<Flags>();
  return {"detokenize", "Turn token ids back into text",
          flags->model.source_flags({{"ids", &flags->ids, "Ids, or a JSON array (default: standard input)"},
                                     {"-f,--file", &flags->file, "Read the ids from a file"}}),
          [flags] { detokenize(*flags); }};
}

}  // namespace hearth
