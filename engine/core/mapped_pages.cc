#include "stillgraph/engine/core/mapped_pages.h"

#include <sys/mman.h>

#include <algorithm>

namespace stillgraph::internal {
namespace {

struct Unmap {
  void operator()(void*) const { munmap(start, bytes); }

  char* start;
  size_t bytes;
};

}  // namespace

std::shared_ptr<const void> MapPages(int descriptor, size_t bytes) {
  void* const start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return nullptr;
  return std::shared_ptr<void>(start, Unmap{static_cast<char*>(start), bytes});
}

void ReleaseIfMapped(const std::shared_ptr<const void>& owner, const void* start, size_t bytes) {
  const Unmap* const file = std::get_deleter<Unmap>(owner);
  if (file == nullptr) return;
  // Reading a page maps its neighbours too, up to a huge page of them.
  constexpr size_t kReach = 2 << 20;
  const size_t offset = static_cast<const char*>(start) - file->start;
  const size_t begin = offset / kReach * kReach,
               end = std::min(offset + bytes + kReach, file->bytes);
  if (begin < end) madvise(file->start + begin, end - begin, MADV_DONTNEED);
}

}  // namespace stillgraph::internal
