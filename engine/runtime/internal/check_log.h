// The error records of a loop's iterations on an accelerator. They are brought back without
// waiting, and looked at many at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "stillgraph/engine/core/internal/work_queue.h"

namespace stillgraph::internal {

class CheckLog {
 public:
  static constexpr int64_t kMaxChecks = 4096;

  // Queues the copy of a record of up to kMaxChecks. If there is no room, it settles first.
  absl::Status Add(const void* record, int64_t checks, Accelerator& accelerator, WorkQueue& work);
  // Waits for the records so far, if there are any. If a check has failed, it gives an error that
  // only serves to end the run.
  absl::Status Settle(WorkQueue* work);
  // Whether that has happened since the last call.
  bool TakeFailure() { return std::exchange(failed_, false); }

 private:
  std::shared_ptr<std::byte> entries_;  // In pinned memory.
  int64_t count_ = 0;
  bool failed_ = false;
};

}  // namespace stillgraph::internal
