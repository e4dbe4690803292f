#include "stillgraph/engine/backends/cuda/jit/disk_cache.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/io/file.h"

namespace stillgraph::internal::cuda {
namespace {

namespace fs = std::filesystem;

constexpr char kExtension[] = ".sgkernel";
constexpr size_t kDigits = 16;

// FNV-1a: unlike Abseil's hashes, it is the same in every process.
std::string Digest(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return absl::StrCat(absl::Hex(hash, absl::kZeroPad16));
}

fs::path DefaultFolder() {
  if (const char* own = secure_getenv("STILLGRAPH_KERNEL_CACHE")) return own;
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", ".cache"}}) {
    const char* const root = secure_getenv(variable);
    if (root != nullptr && *root == '/') return fs::path(root) / below / "stillgraph/kernels";
  }
  return {};
}

}  // namespace

DiskCache::DiskCache(const std::optional<std::string>& folder, int64_t max_bytes)
    : folder_(folder ? fs::path(*folder) : DefaultFolder()), max_bytes_(max_bytes) {}

fs::path DiskCache::PathOf(std::string_view key) const {
  return folder_ / (Digest(key) + kExtension);
}

// A file is the whole key, the image's digest, and the image. Two keys with one name do no harm.
std::optional<std::string> DiskCache::Find(std::string_view key) const {
  const fs::path path = PathOf(key);
  std::error_code error;
  if (folder_.empty() || !fs::is_regular_file(path, error)) return std::nullopt;
  const absl::StatusOr<FileBytes> file = ReadFile(path.native(), max_bytes_);
  std::string_view rest = file.ok() ? file->bytes : "";
  if (!absl::ConsumePrefix(&rest, key) || rest.size() <= kDigits ||
      !rest.starts_with(Digest(rest.substr(kDigits)))) {
    return std::nullopt;
  }
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return std::string(rest.substr(kDigits));
}

void DiskCache::Keep(std::string_view key, std::string_view image) const {
  if (folder_.empty()) return;
  std::error_code error;
  // Whoever can write here can choose what the GPU runs.
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
  const fs::path path = PathOf(key);
  // WriteFile would refuse a folder or a pipe of this name, and follow a link.
  if (const fs::file_status old = fs::symlink_status(path, error);
      fs::exists(old) && !fs::is_regular_file(old)) {
    fs::remove(path, error);
  }
  // Written under another name and then renamed, so no reader sees a part.
  WriteFile(path.native(), {key, Digest(image), image}).IgnoreError();
  // Trimming has to stat every file, so only one write in sixteen does it.
  if (path.stem().native().back() == '0') Trim();
}

void DiskCache::Trim() const {
  std::vector<std::tuple<fs::file_time_type, int64_t, fs::path>> files;
  std::error_code error, gone;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const auto bytes = static_cast<int64_t>(entry->file_size(gone));
    if (!gone && entry->path().extension() == kExtension) {
      files.emplace_back(entry->last_write_time(gone), bytes, entry->path());
    }
  }
  std::ranges::sort(files, std::greater());
  for (int64_t total = 0; const auto& [time, bytes, path] : files) {
    total += bytes;
    if (total > max_bytes_) fs::remove(path, gone);
  }
}

}  // namespace stillgraph::internal::cuda
