#pragma once

#include <fstream>
#include <memory>
#include <optional>
#include <string>

namespace hearth {

// Reads texts one at a time from a file or standard input: one to a line, or JSON Lines.
class TextRecords {
 public:
  // A `path` of "-" is standard input. `format` is "lines", "jsonl", or empty to go by the file's extension
  // and first line. `field` is the member of a JSON object that holds the text.
  TextRecords(const std::string& path, const std::string& format, std::string field);

  std::optional<std::string> next();
  // Whether there is more that can be read without waiting.
  bool has_more_now() const;
  size_t line_number() const { return line_number_; }

 private:
  std::optional<std::string_view> next_line();
  std::string text_of(std::string_view json_line) const;

  std::ifstream file_;
  std::istream& stream_;
  std::unique_ptr<char[]> line_;
  size_t line_number_ = 0;
  std::optional<bool> is_json_;  // empty until a line decides
  std::string field_;
};

}  // namespace hearth
