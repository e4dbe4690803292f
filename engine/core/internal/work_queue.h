// A device's queue, and all that must live until its work is done: the inside of a Stream.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/accelerator.h"
#include "stillgraph/engine/core/internal/staging.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

// An error record has an entry for each check of a run: its lowest failing element, or this.
inline constexpr uint64_t kPassed = ~uint64_t{0};

// Work is added in batches. One thread at a time.
class WorkQueue {
 public:
  // Makes the error message for a record in which some check failed.
  using Explain = std::function<absl::Status(absl::Span<const uint64_t> record,
                                             absl::Span<const Tensor> feeds)>;

  WorkQueue(Accelerator& accelerator, std::unique_ptr<Queue> queue);
  ~WorkQueue();

  Queue& queue() { return *queue_; }
  Staging& staging() { return staging_; }
  bool holds_batches() const { return !in_flight_.empty(); }

  // Keeps something alive until the open batch is done.
  void Hold(const std::shared_ptr<const void>& owner);
  // Has the open batch bring back an error record from the device.
  absl::Status Watch(const void* record, int64_t checks, absl::Span<const Tensor* const> feeds,
                     std::shared_ptr<const Explain> explain);
  // Closes the batch, and releases those that are done. Returns an event that completes no earlier
  // than this batch.
  absl::StatusOr<std::shared_ptr<Event>> Submit();

  // When this returns, nothing is running and nothing is held, even if it fails.
  absl::Status Wait();
  // As Wait, at the end of a call whose outcome so far is `status`. The device's first failure
  // takes precedence over any other error.
  absl::Status WaitAfter(const absl::Status& status);
  // After Wait: the first failed check since the last call.
  absl::Status TakeError();

 private:
  // At most this many batches are in flight. Beyond that the caller waits, which bounds the memory
  // that is held.
  static constexpr size_t kMaxBatches = 64;

  struct Batch {
    std::shared_ptr<Event> end;
    std::vector<std::shared_ptr<const void>> held;
    std::shared_ptr<std::byte> record;  // The host's copy of the error record, in pinned memory.
    int64_t checks = 0;
    std::vector<Tensor> feeds;
    std::shared_ptr<const Explain> explain;
  };
  struct Failure {
    std::vector<uint64_t> record;
    std::vector<Tensor> feeds;
    std::shared_ptr<const Explain> explain;
  };

  absl::Status RetireFinished();
  void Retire(Batch& batch, bool ran);

  Accelerator& accelerator_;
  const std::unique_ptr<Queue> queue_;
  Staging staging_;
  Batch open_;
  std::vector<Batch> in_flight_, spare_;  // Batches are used again, with their events.
  std::shared_ptr<std::byte> records_;
  int64_t record_bytes_ = 0, submitted_ = 0;
  std::optional<Failure> failure_;
};

}  // namespace stillgraph::internal
