#include "stillgraph/engine/runtime/internal/check_log.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

absl::Status CheckLog::Add(const void* record, int64_t checks, Accelerator& accelerator,
                           WorkQueue& work) {
  constexpr int64_t kWidth = sizeof(kPassed);
  if (entries_ == nullptr) {
    SG_ASSIGN_OR_RETURN(entries_, accelerator.AllocatePinned(kMaxChecks * kWidth));
  }
  if (count_ + checks > kMaxChecks) SG_RETURN_IF_ERROR(Settle(&work));
  auto* const entries = reinterpret_cast<uint64_t*>(entries_.get()) + count_;
  const int64_t room = RoundUp(checks, Queue::kCopyAlignment / kWidth);
  std::fill_n(entries, room, kPassed);
  SG_RETURN_IF_ERROR(work.queue().Copy(Queue::kToHost, entries, record, checks * kWidth));
  count_ += room;
  return absl::OkStatus();
}

absl::Status CheckLog::Settle(WorkQueue* work) {
  if (count_ == 0) return absl::OkStatus();
  const int64_t count = std::exchange(count_, 0);
  SG_RETURN_IF_ERROR(work->queue().Drain());
  const auto* const entries = reinterpret_cast<const uint64_t*>(entries_.get());
  if (std::count(entries, entries + count, kPassed) == count) return absl::OkStatus();
  failed_ = true;
  return absl::AbortedError("a check has failed");
}

}  // namespace stillgraph::internal
