#include "stillgraph/engine/core/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {

namespace {

std::shared_ptr<std::byte> FromSystem(int64_t bytes) {
  // Huge pages spare a large tensor most of its page faults and TLB misses.
  constexpr int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), std::free);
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

}  // namespace

absl::StatusOr<std::shared_ptr<std::byte>> Allocate(
    int64_t bytes, const std::shared_ptr<std::pmr::memory_resource>& resource) {
  const int64_t asked = std::max<int64_t>(bytes, 1);
  std::shared_ptr<std::byte> memory = resource ? FromResource(asked, resource) : FromSystem(asked);
  if (memory != nullptr) return memory;
  return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
}

absl::StatusOr<std::shared_ptr<std::byte>> AllocateWeights(int64_t bytes) {
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory, Allocate(bytes));
  return std::shared_ptr<std::byte>(memory.get(), [memory, bytes](std::byte* begin) {
    // Only the pages that lie wholly inside are ours.
    const size_t page = getpagesize();
    void* first = begin;
    size_t rest = bytes;
    if (std::align(page, page, first, rest)) madvise(first, rest / page * page, MADV_DONTNEED);
  });
}

}  // namespace stillgraph::internal
