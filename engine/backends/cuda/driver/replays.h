// CUDA graphs of one caller's recent runs. Replaying one is a single call, however many kernels it
// has.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/backends/cuda/driver/gpu.h"

namespace stillgraph::internal::cuda {

class Replays {
 public:
  // Puts a run's work on a stream, and gives the number of launches.
  using Enqueue = absl::FunctionRef<absl::StatusOr<int64_t>(StreamHandle)>;

  explicit Replays(std::shared_ptr<const Gpu> gpu) : gpu_(std::move(gpu)) {}

  // `key` is all that the work depends on. A run is captured when its key comes a second time. The
  // context must be current.
  absl::Status Run(absl::Span<const int64_t> key, StreamHandle stream, Enqueue enqueue);

 private:
  static constexpr size_t kMaxKept = 16;

  using Graph = Owned<GraphExecHandle, &Driver::cuGraphExecDestroy>;
  struct Entry {
    std::vector<int64_t> key;
    int64_t launches = 0;
    std::unique_ptr<Graph> graph;
  };

  // Null if another thread has spoilt the capture, as by synchronising the device.
  absl::StatusOr<std::unique_ptr<Graph>> Capture(Enqueue enqueue) const;

  const std::shared_ptr<const Gpu> gpu_;
  std::vector<Entry> entries_;  // The most recently used comes first.
};

}  // namespace stillgraph::internal::cuda
