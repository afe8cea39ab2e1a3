#pragma once

#include <filesystem>
#include <string_view>

#include "cache/prefix_tree.h"

// A segment as a file: a header, the tokens, the pages of each kind, and a checksum of all that.
namespace hearth {

constexpr size_t kSegmentFileOverhead = 128;  // at most, beside tokens and pages

void write_segment(const std::filesystem::path& path, uint64_t stamp, const Segment& segment);

// In a list sorted by this, a segment follows those that it builds on. It reads only the header.
uint64_t segment_rank(std::string_view file);

// Fails if the file is damaged, or of another version or stamp. Empty if the memory has no room for it.
std::optional<Segment> read_segment(std::string_view file, uint64_t stamp, CacheMemory& memory);

}  // namespace hearth
