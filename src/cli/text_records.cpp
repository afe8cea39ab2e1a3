#include "cli/text_records.h"

#include <cerrno>
#include <cstring>
#include <iostream>

#include "base/error.h"
#include "base/json.h"
#include "base/limits.h"
#include "tokenizer/unicode.h"

namespace hearth {

TextRecords::TextRecords(const std::string& path, const std::string& format, std::string field)
    : stream_(path == "-" ? std::cin : file_),
      line_(std::make_unique_for_overwrite<char[]>(limits::kPromptBytes + 1)),
      field_(std::move(field)) {
  if (format == "jsonl" || format == "lines") {
    is_json_ = format == "jsonl";
  } else if (!format.empty()) {
    fail("--input-format must be lines or jsonl, not '{:.40}'", format);
  } else if (path.ends_with(".jsonl") || path.ends_with(".ndjson")) {
    is_json_ = true;
  }
  if (path == "-") {
    std::ios::sync_with_stdio(false);  // gives std::cin a buffer, and lets it tell what is waiting
  } else if (file_.open(path, std::ios::binary); !file_) {
    fail("cannot open {}: {}", path, std::strerror(errno));
  }
}

bool TextRecords::has_more_now() const { return stream_.rdbuf()->in_avail() > 0; }

std::optional<std::string_view> TextRecords::next_line() {
  if (stream_.eof()) return {};
  stream_.getline(line_.get(), limits::kPromptBytes + 1);
  if (stream_.eof() && stream_.gcount() == 0) return {};
  ++line_number_;
  if (stream_.bad()) fail("cannot read the input: {}", std::strerror(errno));
  if (stream_.fail()) fail("the line is longer than the limit of {} bytes", limits::kPromptBytes);
  std::string_view line(line_.get(), stream_.gcount() - (stream_.eof() ? 0 : 1));
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  while (line.ends_with('\r')) line.remove_suffix(1);
  if (tokenizer::valid_prefix(line) < line.size() || line.find('\0') != line.npos) {
    fail("the text is not UTF-8, or holds a NUL byte; save it as UTF-8");
  }
  if (line.find('\r') != line.npos) fail("the line holds a carriage return; end lines with LF or CRLF");
  return line;
}

std::string TextRecords::text_of(std::string_view json_line) const {
  const Json record = parse_json(json_line, "the line");
  const Json& text = record.contains(field_) ? record[field_] : record;
  if (!text.is_string()) {
    fail("a JSON line must be a string, or an object with the string \"{}\"; --field names another member",
         field_);
  }
  return text.get<std::string>();
}

std::optional<std::string> TextRecords::next() {
  while (const std::optional<std::string_view> line = next_line()) {
    const std::string_view start = tokenizer::trim_start(*line);
    if (!is_json_)
      is_json_ = start.starts_with('{') && tokenizer::trim_start(start.substr(1)).starts_with('"');
    if (!*is_json_) return std::string(*line);
    if (!start.empty()) return text_of(*line);
  }
  return {};
}

}  // namespace hearth
