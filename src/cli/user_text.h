#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Prompts as people save and pipe them. Each must be UTF-8, and loses its byte order mark, the carriage
// returns of its line ends, and its last newline.
namespace hearth {

// Fails for an empty file, which is a mistake more often than a wish.
std::string read_user_file(const std::filesystem::path& path);
std::string read_piped_input();

// The parts that are not empty, with a blank line between them.
std::string join_paragraphs(const std::vector<std::string>& parts);

bool is_blank(const std::string& text);

}  // namespace hearth
