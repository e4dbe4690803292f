#include "stillgraph/engine/core/internal/work_queue.h"

#include <algorithm>
#include <utility>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal {

WorkQueue::WorkQueue(Accelerator& accelerator, std::unique_ptr<Queue> queue)
    : accelerator_(accelerator), queue_(std::move(queue)), staging_(accelerator, *queue_) {}

// This waits on the last event and not on the queue, because the user may have destroyed a queue of
// their own by now.
WorkQueue::~WorkQueue() {
  if (in_flight_.empty()) return;
  Event& end = *in_flight_.back().end;
  // As in Wait, only a second failure shows that the work is lost.
  if (!end.Wait().ok()) end.Wait().IgnoreError();
}

void WorkQueue::Hold(const std::shared_ptr<const void>& owner) {
  if (owner != nullptr) open_.held.push_back(owner);
}

absl::Status WorkQueue::Watch(const void* record, int64_t checks,
                              absl::Span<const Tensor* const> feeds,
                              std::shared_ptr<const Explain> explain) {
  const int64_t bytes = checks * int64_t{sizeof(uint64_t)};
  // Pinning is slow, so one block has room for the error record of every batch that can be in
  // flight or being filled.
  constexpr int64_t kPlaces = kMaxBatches + 1, kUnit = 512;
  if (bytes > record_bytes_) {
    SG_ASSIGN_OR_RETURN(records_, accelerator_.AllocatePinned(kPlaces * RoundUp(bytes, kUnit)));
    record_bytes_ = RoundUp(bytes, kUnit);
  }
  open_.record = {records_, records_.get() + submitted_ % kPlaces * record_bytes_};
  // A fault on the device may drop the copy, so stale contents must not look like a failed check.
  std::fill_n(reinterpret_cast<uint64_t*>(open_.record.get()), checks, kPassed);
  SG_RETURN_IF_ERROR(queue_->Copy(Queue::kToHost, open_.record.get(), record, bytes));
  open_.checks = checks;
  for (const Tensor* feed : feeds) open_.feeds.push_back(*feed);
  open_.explain = std::move(explain);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Event>> WorkQueue::Submit() {
  if (open_.end == nullptr) {
    SG_ASSIGN_OR_RETURN(open_.end, accelerator_.NewEvent());
  }
  SG_RETURN_IF_ERROR(queue_->Record(*open_.end));
  SG_RETURN_IF_ERROR(RetireFinished());
  ++submitted_;
  in_flight_.push_back(std::exchange(open_, {}));
  if (!spare_.empty()) {
    open_ = std::move(spare_.back());
    spare_.pop_back();
  }
  return in_flight_.back().end;
}

absl::Status WorkQueue::RetireFinished() {
  if (in_flight_.size() == kMaxBatches) SG_RETURN_IF_ERROR(in_flight_.front().end->Wait());
  while (!in_flight_.empty()) {
    SG_ASSIGN_OR_RETURN(const bool finished, in_flight_.front().end->Reached());
    if (!finished) break;
    Retire(in_flight_.front(), true);
    spare_.push_back(std::move(in_flight_.front()));
    in_flight_.erase(in_flight_.begin());
  }
  return absl::OkStatus();
}

void WorkQueue::Retire(Batch& batch, bool ran) {
  const absl::Span record(reinterpret_cast<const uint64_t*>(batch.record.get()),
                          std::exchange(batch.checks, 0));
  if (ran && !failure_ && std::ranges::count(record, kPassed) != record.size()) {
    failure_ = {{record.begin(), record.end()}, batch.feeds, batch.explain};
  }
  batch.record = nullptr;
  batch.held.clear();
  batch.feeds.clear();
  batch.explain = nullptr;
}

absl::Status WorkQueue::Wait() {
  absl::Status status = queue_->Drain();
  // After two failures the device is lost, and with it the work.
  const bool ran = status.ok() || queue_->Drain().ok();
  for (Batch& batch : in_flight_) {
    Retire(batch, ran);
    spare_.push_back(std::move(batch));
  }
  in_flight_.clear();
  // The unfinished batch is dropped in silence, since its caller has had an error already.
  Retire(open_, false);
  return status;
}

absl::Status WorkQueue::WaitAfter(const absl::Status& status) {
  const absl::Status waited = Wait();
  return waited.ok() || absl::IsInternal(status) ? status : waited;
}

absl::Status WorkQueue::TakeError() {
  const std::optional<Failure> failure = std::exchange(failure_, std::nullopt);
  return failure ? (*failure->explain)(failure->record, failure->feeds) : absl::OkStatus();
}

}  // namespace stillgraph::internal
