#include "stillgraph/engine/core/internal/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "absl/base/config.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

namespace {

// Huge pages spare a large tensor most of its page faults and TLB misses.
constexpr size_t kHugePage = 2 << 20;
size_t AlignmentFor(size_t bytes) { return bytes >= 2 * kHugePage ? kHugePage : kCacheLine; }

// The aligned part of a block that has `alignment` bytes to spare.
std::byte* AlignedIn(void* block, size_t bytes, size_t alignment) {
  size_t room = bytes + alignment;
  std::align(alignment, bytes, block, room);
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return static_cast<std::byte*>(block);
}

std::shared_ptr<std::byte> FromSystem(int64_t bytes) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // Under ASan the block has no slack, so a kernel that strays by one byte is caught.
  void* block = nullptr;
  if (posix_memalign(&block, AlignmentFor(bytes), bytes) != 0) return nullptr;
#else
  // glibc's posix_memalign cannot reuse a freed block for the same request, so its heap creeps.
  void* const block = std::malloc(bytes + AlignmentFor(bytes));
  if (block == nullptr) return nullptr;
#endif
  return {AlignedIn(block, bytes, AlignmentFor(bytes)), [block](std::byte*) { std::free(block); }};
}

std::shared_ptr<std::byte> FromResource(
    int64_t bytes, const std::shared_ptr<std::pmr::memory_resource>& resource) {
  const auto give_back = [=](std::byte* memory) {
    resource->deallocate(memory, bytes, kCacheLine);
  };
  try {
    return {static_cast<std::byte*>(resource->allocate(bytes, kCacheLine)), give_back};
  } catch (...) {
    return nullptr;
  }
}

absl::Status CannotAllocate(int64_t bytes) {
  return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
}

}  // namespace

absl::StatusOr<std::shared_ptr<std::byte>> Allocate(
    int64_t bytes, const std::shared_ptr<std::pmr::memory_resource>& resource) {
  const int64_t asked = std::max<int64_t>(bytes, 1);
  std::shared_ptr<std::byte> memory = resource ? FromResource(asked, resource) : FromSystem(asked);
  if (memory != nullptr) return memory;
  return CannotAllocate(bytes);
}

absl::StatusOr<std::shared_ptr<std::byte>> AllocateWeights(int64_t bytes) {
  // Below this, a mapping's system calls and its last page cost too much.
  constexpr int64_t kMinMappedBytes = 128 << 10;
  if (bytes < kMinMappedBytes) return Allocate(bytes);
  // Every run reads them, so even one huge page repays its alignment.
  const size_t alignment = AlignmentFor(2 * bytes), length = bytes + alignment;
  void* const block =
      mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return CannotAllocate(bytes);
  return std::shared_ptr<std::byte>(AlignedIn(block, bytes, alignment),
                                    [block, length](std::byte*) { munmap(block, length); });
}

}  // namespace stillgraph::internal
