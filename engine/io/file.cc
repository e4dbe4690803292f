#include "stillgraph/engine/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/new_file.h"

namespace stillgraph::internal {
namespace {

namespace fs = std::filesystem;

absl::Status LastError(std::string_view action) { return absl::ErrnoToStatus(errno, action); }

absl::StatusOr<FileBytes> ReadAll(int descriptor, int64_t limit) {
  struct stat info;
  if (fstat(descriptor, &info) != 0) return LastError("cannot read");
  const bool regular = S_ISREG(info.st_mode);
  if (!regular) limit = std::min<int64_t>(limit, sysconf(_SC_PHYS_PAGES) / 4 * getpagesize());
  const auto too_large = [&] {
    return absl::ResourceExhaustedError(absl::StrCat("longer than the limit of ", limit, " bytes"));
  };
  if (regular && info.st_size > limit) return too_large();

  std::shared_ptr<std::byte> memory;
  int64_t size = 0, capacity = 0;
  while (true) {
    if (size == capacity) {
      if (size > limit) return too_large();
      // One byte to spare, so that the read that finds the end needs no more room.
      capacity = std::min(std::max<int64_t>({info.st_size, 2 * size, 1 << 16}), limit) + 1;
      SG_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> larger, AllocateWeights(capacity));
      std::copy_n(memory.get(), size, larger.get());
      memory = std::move(larger);
    }
    const ssize_t count = read(descriptor, memory.get() + size, capacity - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return LastError("cannot read");
    size += std::max<ssize_t>(count, 0);
  }
  return FileBytes{{reinterpret_cast<const char*>(memory.get()), static_cast<size_t>(size)},
                   memory};
}

}  // namespace

absl::Status CheckPath(std::string_view path) {
  if (path.find('\0') == path.npos) return absl::OkStatus();
  return Invalid("the path ", Quoted(path), " has a null byte");
}

absl::StatusOr<FileBytes> ReadFile(std::string_view path, int64_t limit) {
  if (path == "-") return Within(path, ReadAll(STDIN_FILENO, limit));
  SG_RETURN_IF_ERROR(CheckPath(path));
  const int descriptor = open(std::string(path).c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return Within(path, LastError("cannot open"));
  const absl::Cleanup closer = [&] { close(descriptor); };
  return Within(path, ReadAll(descriptor, limit));
}

absl::StatusOr<FileBytes> MapFile(std::string_view path, int64_t limit, bool shared) {
  // A smaller file is not worth a descriptor.
  constexpr size_t kMinBytes = 1 << 16;
  if (path == "-") return ReadFile(path, limit);
  SG_RETURN_IF_ERROR(CheckPath(path));
  const int descriptor = open(std::string(path).c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return Within(path, LastError("cannot open"));
  const absl::Cleanup closer = [&] { close(descriptor); };
  struct stat info;
  const size_t size = fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode) ? info.st_size : 0;
  const std::shared_ptr<const void> pages =
      size >= kMinBytes && size <= limit ? MapPages(descriptor, size, path, shared) : nullptr;
  if (pages == nullptr) return Within(path, ReadAll(descriptor, limit));
  return FileBytes{{static_cast<const char*>(pages.get()), size}, pages};
}

absl::StatusOr<FileBytes> CopyBytes(const FileBytes& file) {
  const std::string_view bytes = file.bytes;
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory,
                      AllocateWeights(static_cast<int64_t>(bytes.size())));
  char* const copy = reinterpret_cast<char*>(memory.get());
  SG_RETURN_IF_ERROR(ReadBytes(file.owner, bytes.data(), bytes.size(), copy));
  return FileBytes{{copy, bytes.size()}, memory};
}

absl::StatusOr<FileBytes> ReadStart(const FileBytes& file, size_t count) {
  const FileBytes start{file.bytes.substr(0, count), file.owner};
  return IsMapped(file.owner) ? CopyBytes(start) : start;
}

absl::Status WriteFile(std::string_view path, absl::Span<const std::string_view> pieces) {
  SG_ASSIGN_OR_RETURN(const std::unique_ptr<NewFile> file, NewFile::Create(path));
  for (const std::string_view piece : pieces) SG_RETURN_IF_ERROR(file->Append(piece));
  return file->Commit();
}

std::string ExtensionOf(std::string_view path) {
  return absl::AsciiStrToLower(fs::path(path).extension().string());
}

}  // namespace stillgraph::internal
