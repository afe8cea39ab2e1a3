#include "cache/segment_file.h"

#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/shared_file.h"
#include "base/token_span.h"

namespace hearth {
namespace {

constexpr std::array<char, 8> kMagic = {'h', 'e', 'a', 'r', 't', 'h', 'k', 'v'};
constexpr uint64_t kVersion = 1;

struct Header {
  std::array<char, 8> magic = kMagic;
  uint64_t version = kVersion;
  uint64_t stamp = 0;
  uint64_t scope = 0;
  uint64_t tokens = 0;
  uint64_t is_checkpoint = 0;
  PerKind first = {};
  PerKind pages = {};
};
static_assert(sizeof(Header) + sizeof(uint64_t) <= kSegmentFileOverhead);

Header header_of(std::string_view file) {
  Header header{.version = 0};
  if (file.size() >= sizeof header + sizeof(uint64_t)) std::memcpy(&header, file.data(), sizeof header);
  return header;
}

// Null where a segment has no pages of a kind.
template <class AnySegment>
auto tables_of(AnySegment& segment) {
  auto* checkpoint = segment.checkpoint ? &*segment.checkpoint : nullptr;
  return std::array{checkpoint ? nullptr : &segment.pages, checkpoint ? &checkpoint->window_pages : nullptr,
                    checkpoint ? &checkpoint->state : nullptr};
}

// Each table that the model has must end with the tokens, and a window must be whole.
bool has_right_pages(const Header& header, CacheMemory& memory) {
  if (header.tokens == 0 || header.tokens > limits::kContext) return false;
  const PerKind ends = {pages_for(header.tokens), pages_for(header.tokens), 1};
  for (size_t kind = 0; kind < kPageKinds; ++kind) {
    const bool is_used =
        memory.pool(kind).page_bytes() != 0 && (header.is_checkpoint != 0) == (kind != kFullPages);
    if (!is_used && header.pages[kind] != 0) return false;
    if (is_used &&
        (header.first[kind] > ends[kind] || header.pages[kind] != ends[kind] - header.first[kind])) {
      return false;
    }
    if (is_used && kind != kFullPages &&
        header.first[kind] != (kind == kStatePages ? 0 : first_window_page(header.tokens, memory.window()))) {
      return false;
    }
  }
  return true;
}

}  // namespace

void write_segment(const std::filesystem::path& path, uint64_t stamp, const Segment& segment) {
  Header header{.stamp = stamp,
                .scope = segment.scope,
                .tokens = segment.tokens.size(),
                .is_checkpoint = segment.checkpoint.has_value()};
  std::vector<std::string_view> parts = {{reinterpret_cast<const char*>(&header), sizeof header},
                                         bytes_of(segment.tokens)};
  for (size_t kind = 0; kind < kPageKinds; ++kind) {
    const PageTable* table = tables_of(segment)[kind];
    if (table == nullptr) continue;
    header.first[kind] = table->first();
    header.pages[kind] = table->held().size();
    for (const char* page : table->held()) parts.emplace_back(page, table->page_bytes());
  }
  size_t bytes = 0;
  for (const std::string_view part : parts) bytes += part.size();
  create_file_in_place(path, bytes + sizeof(uint64_t), [&](char* file) {
    char* end = file;
    for (const std::string_view part : parts) end = std::ranges::copy(part, end).out;
    const uint64_t checksum = hash_bytes({file, bytes});
    std::memcpy(end, &checksum, sizeof checksum);
  });
}

uint64_t segment_rank(std::string_view file) {
  const Header header = header_of(file);
  return 2 * header.tokens + header.is_checkpoint;
}

std::optional<Segment> read_segment(std::string_view file, uint64_t stamp, CacheMemory& memory) {
  const Header header = header_of(file);
  if (header.magic != kMagic || header.version != kVersion || header.stamp != stamp)
    fail("its header is wrong");
  const size_t bytes = sizeof header + header.tokens * sizeof(Token) + memory.bytes(header.pages);
  if (!has_right_pages(header, memory) || file.size() != bytes + sizeof(uint64_t)) fail("its size is wrong");
  if (memory.lacking_bytes(header.pages) > 0) return std::nullopt;
  uint64_t checksum = 0;
  std::memcpy(&checksum, file.data() + bytes, sizeof checksum);
  if (checksum != hash_bytes(file.substr(0, bytes))) fail("its checksum is wrong");

  memory.prepare(header.pages);
  const auto table = [&](size_t kind) {
    return PageTable(memory.pool(kind), Holder::User, header.first[kind]);
  };
  Segment segment{header.scope, std::vector<Token>(header.tokens), table(kFullPages), {}};
  if (header.is_checkpoint != 0) segment.checkpoint = Checkpoint{table(kWindowPages), table(kStatePages)};
  const char* next = file.data() + sizeof header;
  const auto read = [&](void* output, size_t count) {
    std::memcpy(output, std::exchange(next, next + count), count);
  };
  read(segment.tokens.data(), header.tokens * sizeof(Token));
  std::vector<PageCopy> no_copies;
  for (size_t kind = 0; kind < kPageKinds; ++kind) {
    PageTable* pages = tables_of(segment)[kind];
    if (pages == nullptr) continue;
    pages->make_writable(header.first[kind], header.first[kind] + header.pages[kind], no_copies);
    for (char* page : pages->held()) read(page, pages->page_bytes());
  }
  return segment;
}

}  // namespace hearth
