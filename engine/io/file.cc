#include "stillgraph/engine/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "stillgraph/engine/core/memory.h"
#include "stillgraph/engine/core/status.h"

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
      SG_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> larger, Allocate(capacity));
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

absl::Status WriteAll(const std::string& path, absl::Span<const std::string_view> pieces) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return LastError("cannot write");
  const absl::Cleanup closer = [&] { close(descriptor); };
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const ssize_t count = write(descriptor, piece.data(), piece.size());
      if (count < 0 && errno != EINTR) return LastError("cannot write");
      piece.remove_prefix(std::max<ssize_t>(count, 0));
    }
  }
  return absl::OkStatus();
}

// Makes sure that the contents are on the disk before the name is, and keeps an old file's mode.
absl::Status Settle(const std::string& temporary, const struct stat* old) {
  const int descriptor = open(temporary.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return LastError("cannot write");
  const absl::Cleanup closer = [&] { close(descriptor); };
  if (old != nullptr) fchmod(descriptor, old->st_mode & 0777);
  return fsync(descriptor) == 0 ? absl::OkStatus() : LastError("cannot write");
}

absl::Status Replace(fs::path target, absl::FunctionRef<absl::Status(const std::string&)> write) {
  std::error_code error;
  if (fs::path resolved = fs::canonical(target, error); !error) target = std::move(resolved);
  struct stat old;
  const bool exists = stat(target.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return Invalid("cannot write: it is not a regular file");

  static std::atomic<int> serial = 0;
  std::string temporary;
  int descriptor;
  do {
    temporary = target.parent_path() / absl::StrCat(".stillgraph-", getpid(), "-", serial++);
    descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0) return LastError("cannot write");
  close(descriptor);

  absl::Cleanup remover = [&] { unlink(temporary.c_str()); };
  SG_RETURN_IF_ERROR(write(temporary));
  SG_RETURN_IF_ERROR(Settle(temporary, exists ? &old : nullptr));
  if (rename(temporary.c_str(), target.c_str()) != 0) return LastError("cannot write");
  std::move(remover).Cancel();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FileBytes> ReadFile(std::string_view path, int64_t limit) {
  if (path == "-") return Within(path, ReadAll(STDIN_FILENO, limit));
  const int descriptor = open(std::string(path).c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return Within(path, LastError("cannot open"));
  const absl::Cleanup closer = [&] { close(descriptor); };
  return Within(path, ReadAll(descriptor, limit));
}

absl::Status ReplaceFile(std::string_view path,
                         absl::FunctionRef<absl::Status(const std::string& temporary)> write) {
  return Within(path, Replace(path, write));
}

absl::Status WriteFile(std::string_view path, absl::Span<const std::string_view> pieces) {
  return ReplaceFile(path,
                     [&](const std::string& temporary) { return WriteAll(temporary, pieces); });
}

std::string ExtensionOf(std::string_view path) {
  return absl::AsciiStrToLower(fs::path(path).extension().string());
}

}  // namespace stillgraph::internal
