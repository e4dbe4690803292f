// Small moves of bytes during a run. `work` is the run's queue, or null on the host.
#pragma once

#include <cstdint>
#include <cstring>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/work_queue.h"

namespace stillgraph::internal {

// The first element of a tensor. It waits for the queue.
template <class T>
absl::StatusOr<T> ReadElement(const Tensor& tensor, WorkQueue* work) {
  T value{};
  if (work == nullptr) {
    std::memcpy(&value, TensorAccess::Address(tensor), sizeof(value));
  } else {
    SG_RETURN_IF_ERROR(
        work->staging().ToHost(&value, TensorAccess::Address(tensor), sizeof(value)));
  }
  return value;
}

template <class T>
absl::Status WriteElement(std::byte* to, T value, WorkQueue* work) {
  if (work != nullptr) return work->staging().ToDevice(to, &value, sizeof(value));
  std::memcpy(to, &value, sizeof(value));
  return absl::OkStatus();
}

inline absl::Status CopyOnDevice(std::byte* to, const std::byte* from, int64_t bytes,
                                 WorkQueue* work) {
  if (bytes == 0) return absl::OkStatus();
  if (work != nullptr) return work->queue().Copy(Queue::kWithinDevice, to, from, bytes);
  std::memcpy(to, from, bytes);
  return absl::OkStatus();
}

// Call it before freeing memory that queued work may still use.
inline absl::Status Drain(WorkQueue* work) {
  return work != nullptr ? work->queue().Drain() : absl::OkStatus();
}

}  // namespace stillgraph::internal
