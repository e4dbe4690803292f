#include "stillgraph/engine/core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {

absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) {
  // Huge pages spare a large tensor most of its page faults and TLB misses.
  constexpr int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, std::max<int64_t>(bytes, 1)) != 0) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
  }
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), std::free);
}

absl::Status Arena::Reserve(int64_t bytes) {
  if (bytes <= capacity_) return absl::OkStatus();
  *this = {};
  SG_ASSIGN_OR_RETURN(memory_, Allocate(bytes));
  capacity_ = bytes;
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
