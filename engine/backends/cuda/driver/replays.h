// CUDA graphs of one caller's recent runs. Replaying one is a single call, however many kernels it
// has.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/backends/cuda/driver/gpu.h"

namespace stillgraph::internal::cuda {

// Work is captured when it comes a second time. If a whole run is new, as when a decoder's length
// grows, the stretches of steps that are the same as before are still replayed.
class Replays {
 public:
  // What it needs to know about the current run.
  class Steps {
   public:
    // Puts steps on a stream, and gives the number of launches.
    virtual absl::StatusOr<int64_t> Enqueue(size_t begin, size_t end, StreamHandle stream) = 0;
    // Gives all that one step's work depends on. It is valid until the next call.
    virtual absl::Span<const int64_t> KeyOf(size_t step) = 0;
    // Gives what must outlive a capture of the step, as it was last queued. It may be null.
    virtual std::shared_ptr<const void> NeededBy(size_t step) = 0;

   protected:
    ~Steps() = default;
  };

  Replays(std::shared_ptr<const Gpu> gpu, Steps& steps, size_t count)
      : gpu_(std::move(gpu)), steps_(steps), latest_(count) {}

  // Runs some of the steps. `key` is all that the whole run depends on, including how it is cut
  // into calls of this. The context must be current.
  absl::Status Run(absl::Span<const int64_t> key, size_t begin, size_t end, StreamHandle stream);

 private:
  static constexpr size_t kMaxKept = 16;

  struct Graph {
    explicit Graph(std::shared_ptr<const Gpu> gpu) : executable(std::move(gpu)) {}

    std::vector<std::shared_ptr<const void>> needs;
    Owned<GraphExecHandle, &Driver::cuGraphExecDestroy> executable;
  };
  // Some steps that have run once.
  struct Stretch {
    size_t end = 0;
    int64_t launches = 0;
    std::unique_ptr<Graph> graph;
  };
  struct WholeRun {
    std::vector<int64_t> key;
    std::vector<Stretch> stretches;
  };
  // One step as it was in the latest run that was new.
  struct LatestStep {
    std::vector<int64_t> key;
    bool changed = true;
    Stretch stretch;  // The unchanged steps that began with this one, if any.
  };

  std::vector<Stretch>& StretchesOf(absl::Span<const int64_t> key);
  // Gives the number of launches that a capture of the steps would have.
  absl::StatusOr<int64_t> RunNew(size_t begin, size_t end, StreamHandle stream);
  absl::Status Repeat(size_t begin, Stretch& stretch, StreamHandle stream);
  // Null if another thread has spoilt the capture, as by synchronising the device.
  absl::StatusOr<std::unique_ptr<Graph>> Capture(size_t begin, size_t end);

  const std::shared_ptr<const Gpu> gpu_;
  Steps& steps_;
  std::vector<WholeRun> runs_;  // The most recently used comes first.
  std::vector<LatestStep> latest_;
};

}  // namespace stillgraph::internal::cuda
