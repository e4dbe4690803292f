#include "stillgraph/engine/core/internal/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <string>

#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"

namespace stillgraph::internal {
namespace {

// Each mapping keeps a descriptor open, and a process usually has 1,024. Some exporters write a
// file for each tensor.
constexpr int kMaxMappedFiles = 128;
std::atomic<int> mapped_files = 0;

bool SameTime(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

// The deleter of a mapping, which lets any tensor in it find its file.
struct MappedFile {
  void operator()(void*) const {
    munmap(start, bytes);
    close(descriptor);
    --mapped_files;
  }

  bool HasChanged() const {
    struct stat now;
    if (fstat(descriptor, &now) != 0 || now.st_size != bytes ||
        !SameTime(now.st_mtim, loaded.st_mtim)) {
      return true;
    }
    // `cp -p` can restore the modification time, but not the time of the status change. That one
    // also moves when the file is renamed or unlinked, which is harmless. A new mode is no excuse,
    // since `cp -p` sets that too.
    if (SameTime(now.st_ctim, loaded.st_ctim)) return false;
    struct stat named;
    return stat(path.c_str(), &named) == 0 && named.st_dev == now.st_dev &&
           named.st_ino == now.st_ino;
  }

  absl::Status Read(const char* from, size_t count, char* to) const {
    size_t done = 0;
    while (done < count) {
      const ssize_t got = pread(descriptor, to + done, count - done, from + done - start);
      if (got == 0) break;
      if (got < 0 && errno != EINTR) return Within(path, absl::ErrnoToStatus(errno, "cannot read"));
      done += std::max<ssize_t>(got, 0);
    }
    // The check comes last, so that it also covers a change during the read.
    if (done == count && !HasChanged()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat(path, ": the file has changed since it was opened; load it again"));
  }

  std::string path;  // Absolute, since the process may change its directory.
  int descriptor;
  struct stat loaded;
  char* start;
  int64_t bytes;
  bool shared;
};

const MappedFile* FileOf(const std::shared_ptr<const void>& owner) {
  return std::get_deleter<MappedFile>(owner);
}

}  // namespace

std::shared_ptr<const void> MapPages(int descriptor, size_t bytes, std::string_view path,
                                     bool shared) {
  std::error_code ignored;
  MappedFile file{.path = std::filesystem::absolute(path, ignored),
                  .bytes = static_cast<int64_t>(bytes),
                  .shared = shared};
  if ((!shared && mapped_files >= kMaxMappedFiles) || fstat(descriptor, &file.loaded) != 0) {
    return nullptr;
  }
  void* const start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return nullptr;
  file.start = static_cast<char*>(start);
  file.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  ++mapped_files;
  const std::shared_ptr<void> pages(start, file);
  return file.descriptor < 0 ? nullptr : pages;
}

bool IsMapped(const std::shared_ptr<const void>& owner) { return FileOf(owner) != nullptr; }

bool IsMapped(const Tensor& tensor) { return IsMapped(TensorAccess::Owner(tensor)); }

bool MayChange(const Tensor& tensor) {
  const MappedFile* const file = FileOf(TensorAccess::Owner(tensor));
  return file != nullptr && !file->shared;
}

bool CanAddress(const std::shared_ptr<const void>& owner, const void* address, DType dtype) {
  if (reinterpret_cast<uintptr_t>(address) % ByteSize(dtype) == 0) return true;
  const MappedFile* const file = FileOf(owner);
  return file != nullptr && !file->shared;
}

absl::Status ReadBytes(const std::shared_ptr<const void>& owner, const void* from, size_t bytes,
                       void* to) {
  const auto* const source = static_cast<const char*>(from);
  if (const MappedFile* file = FileOf(owner)) {
    return file->Read(source, bytes, static_cast<char*>(to));
  }
  std::copy_n(source, bytes, static_cast<char*>(to));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> InMemory(const Tensor& tensor) {
  if (!IsMapped(tensor)) return tensor;
  const Extent extent(tensor);
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory, Allocate(extent.bytes()));
  SG_RETURN_IF_ERROR(
      ReadBytes(TensorAccess::Owner(tensor), extent.data(), extent.bytes(), memory.get()));
  const void* const first = memory.get() + (TensorAccess::Address(tensor) - extent.data());
  return Tensor::Wrap(tensor.dtype(), first, tensor.sizes(), tensor.strides(), memory);
}

absl::StatusOr<Tensor> InMemoryIfSmall(const Tensor& tensor) {
  if (!IsMapped(tensor)) return tensor;
  if (Extent(tensor).bytes() <= kMaxEagerlyReadBytes) return InMemory(tensor);
  if (tensor.element_count() * ByteSize(tensor.dtype()) > kMaxEagerlyReadBytes) return tensor;
  // It is a few elements that lie far apart, such as a short column of a wide matrix.
  SG_ASSIGN_OR_RETURN(Tensor dense, Tensor::Empty(tensor.dtype(), tensor.sizes()));
  const int64_t width = ByteSize(tensor.dtype());
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const int64_t offset = OffsetOf(i, tensor.sizes(), tensor.strides());
    SG_RETURN_IF_ERROR(ReadBytes(TensorAccess::Owner(tensor),
                                 TensorAccess::Address(tensor) + offset * width, width,
                                 TensorAccess::Address(dense) + i * width));
  }
  return dense;
}

}  // namespace stillgraph::internal
