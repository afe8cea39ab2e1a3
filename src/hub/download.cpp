#include "hub/download.h"

#include <openssl/evp.h>

#include <array>
#include <fstream>
#include <memory>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/shared_file.h"
#include "hub/progress.h"

namespace hearth::hub {
namespace {

namespace fs = std::filesystem;

constexpr int kFruitlessTries = 3;
constexpr auto kRetryPause = std::chrono::milliseconds(500);

// The start of a blob on disk, with the hash of its bytes so far.
class PartialBlob {
 public:
  PartialBlob(const fs::path& blob, RemoteFile file)
      : path_(blob.string() + ".downloadInProgress"), file_(std::move(file)) {
    create_folder_of(path_);
    open(std::ios::app);
    std::ifstream in(path_, std::ios::binary);
    std::vector<char> buffer(size_t{1} << 20);
    while (in.read(buffer.data(), static_cast<std::streamsize>(buffer.size())).gcount() > 0) {
      absorb({buffer.data(), static_cast<size_t>(in.gcount())});
    }
    if (size_ > file_.size) clear();
  }

  const fs::path& path() const { return path_; }
  uint64_t size() const { return size_; }
  uint64_t missing() const { return file_.size - size_; }

  void clear() { open(std::ios::trunc); }

  void append(std::string_view bytes) {
    if (!(out_ << bytes).flush()) fail_to_write(path_, errno);
    absorb(bytes);
  }

  // Ends the hash: only clear() may follow.
  bool has_right_hash() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned length = 0;
    EVP_DigestFinal_ex(hash_.get(), digest.data(), &length);
    std::string hex;
    for (unsigned i = 0; i < length; ++i) hex += fmt::format("{:02x}", digest[i]);
    return hex == file_.oid;
  }

 private:
  void open(std::ios::openmode mode) {
    out_ = std::ofstream(path_, std::ios::binary | mode);
    if (!out_) fail_to_write(path_, errno);
    const bool is_git_blob = file_.oid.size() == kSha1Digits;
    EVP_DigestInit_ex(hash_.get(), is_git_blob ? EVP_sha1() : EVP_sha256(), nullptr);
    if (is_git_blob) absorb(fmt::format("blob {}", file_.size) + '\0');
    size_ = 0;
  }

  void absorb(std::string_view bytes) {
    EVP_DigestUpdate(hash_.get(), bytes.data(), bytes.size());
    size_ += bytes.size();
  }

  fs::path path_;
  RemoteFile file_;
  std::ofstream out_;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  uint64_t size_ = 0;
};

void require_space(const PartialBlob& blob, const RepositoryCache& cache) {
  std::error_code unknown;
  const uint64_t available = fs::space(blob.path(), unknown).available;
  if (unknown || blob.missing() <= available) return;
  fail(
      "it needs {} MB of disk space, and {} has {} MB free; make room, or set HF_HUB_CACHE to another folder",
      blob.missing() / 1'000'000 + 1, cache.root().string(), available / 1'000'000);
}

// Tries again after a broken connection for as long as that gets further.
void receive_rest(const Remote& remote, HttpRequest request, PartialBlob& blob, const std::string& path) {
  if (blob.missing() == 0) return;
  Progress progress(path, blob.size(), blob.size() + blob.missing());
  uint64_t furthest = blob.size();
  for (int fruitless = 0;;) {
    request.first_byte = blob.size();
    HttpResult result = http_get(request, [&](std::string_view bytes) {
      if (bytes.size() > blob.missing()) {
        blob.clear();
        fail("the server sent more bytes than the file should have");
      }
      blob.append(bytes);
      progress.update(blob.size());
    });
    if (blob.missing() == 0) return;
    if (result.range_refused && request.first_byte > 0) {
      blob.clear();
      continue;
    }
    if (result.problem.empty()) result.problem = "the file ended early";
    const bool is_final = result.status >= 400 && result.status < 500 && result.status != 429;
    fruitless = blob.size() > furthest ? 0 : fruitless + 1;
    furthest = std::max(furthest, blob.size());
    if (is_final || fruitless == kFruitlessTries) {
      fail("{}{}", remote.explain(result), blob.size() > 0 ? "; run the command again to resume" : "");
    }
    std::this_thread::sleep_for(kRetryPause * fruitless);
  }
}

void download_blob(const Remote& remote, const RepositoryCache& cache, const Listing& listing,
                   const std::string& path) {
  const RemoteFile& file = listing.files.at(path);
  PartialBlob blob(cache.blob(file.oid), file);
  require_space(blob, cache);
  // The fault may lie in the part that an earlier run left, so that gets one more try from the start.
  for (int tries = blob.size() > 0 ? 2 : 1; tries > 0; --tries) {
    receive_rest(remote, remote.file_request(listing.commit, path), blob, path);
    if (blob.has_right_hash()) return publish_file(blob.path(), cache.blob(file.oid));
    blob.clear();
  }
  fs::remove(blob.path());
  fail("its checksum is wrong, so it was discarded; try again, and check any proxy or mirror");
}

}  // namespace

void download(const Remote& remote, const RepositoryCache& cache, const Listing& listing,
              const std::string& path) {
  const RemoteFile& file = listing.files.at(path);
  const auto is_whole = [&](const fs::path& candidate) {
    std::error_code absent;
    return fs::file_size(candidate, absent) == file.size && !absent;
  };
  const fs::path entry = cache.snapshot(listing.commit) / path;
  if (is_whole(entry)) return;
  // The hub masks the hashes of a gated repository.
  if (!is_hex(file.oid, kSha1Digits) && !is_hex(file.oid, kSha256Digits)) {
    fail("the hub gives no valid checksum for it; {}", remote.access_advice());
  }

  const FileLock lock(cache.lock(file.oid), [&] { log_info("waiting for another download of " + path); });
  if (is_whole(entry)) return;
  if (!is_whole(cache.blob(file.oid))) download_blob(remote, cache, listing, path);
  cache.link(listing.commit, path, file.oid);
}

}  // namespace hearth::hub
