// Copies between a device and ordinary host memory. They go through two pinned buffers in turn, so
// that the host works on one while the device works on the other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "stillgraph/engine/core/internal/accelerator.h"

namespace stillgraph::internal {

// After an error, the queue must be drained before the next call.
class Staging {
 public:
  Staging(Accelerator& accelerator, Queue& queue) : accelerator_(accelerator), queue_(queue) {}

  // Returns once `from` has been read.
  absl::Status ToDevice(void* to, const void* from, int64_t bytes);
  // Returns once `to` has been written.
  absl::Status ToHost(void* to, const void* from, int64_t bytes);

 private:
  // Long enough to hide the cost of a call, and short enough to stay in the host's cache.
  static constexpr int64_t kChunk = 2 << 20;

  struct Buffer {
    std::shared_ptr<std::byte> memory;
    std::unique_ptr<Event> copied;
  };

  absl::StatusOr<Buffer*> Next();

  Accelerator& accelerator_;
  Queue& queue_;
  Buffer buffers_[2];
  int last_ = 0;
};

}  // namespace stillgraph::internal
