#include "stillgraph/engine/core/stream.h"

#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/work_queue.h"

namespace stillgraph {

using internal::Queue;
using internal::WorkQueue;

absl::StatusOr<Stream> Stream::Create(const Device& device) {
  Stream stream(device);
  if (device.accelerator() == nullptr) return stream;
  SG_ASSIGN_OR_RETURN(std::unique_ptr<Queue> queue, device.accelerator()->NewQueue());
  stream.work_ = std::make_shared<WorkQueue>(*device.accelerator(), std::move(queue));
  return stream;
}

absl::StatusOr<Stream> Stream::Wrap(const Device& device, void* handle) {
  if (device.accelerator() == nullptr) {
    return internal::Invalid("cannot wrap a stream: ", device.name(), " has none");
  }
  SG_ASSIGN_OR_RETURN(
      std::unique_ptr<Queue> queue,
      internal::Within("cannot wrap the stream", device.accelerator()->WrapQueue(handle)));
  Stream stream(device);
  stream.work_ = std::make_shared<WorkQueue>(*device.accelerator(), std::move(queue));
  return stream;
}

void* Stream::handle() const { return work_ ? work_->queue().handle() : nullptr; }

absl::Status Stream::Synchronize() const {
  if (work_ == nullptr) return absl::OkStatus();
  SG_RETURN_IF_ERROR(work_->queue().CheckUsable());
  SG_RETURN_IF_ERROR(work_->Wait());
  return work_->TakeError();
}

}  // namespace stillgraph
