#include "stillgraph/engine/backends/cuda/driver/replays.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {

absl::Status Replays::Run(absl::Span<const int64_t> key, StreamHandle stream, Enqueue enqueue) {
  auto found = std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.key == key; });
  if (found == entries_.end()) {
    if (entries_.size() < kMaxKept) entries_.emplace_back();
    found = entries_.end() - 1;
    found->key.assign(key.begin(), key.end());
    found->launches = 0;
    found->graph = nullptr;
  }
  std::rotate(entries_.begin(), found, found + 1);
  Entry& entry = entries_.front();
  // A graph of one kernel is no quicker than the kernel.
  if (entry.launches > 1 && entry.graph == nullptr) {
    SG_ASSIGN_OR_RETURN(entry.graph, Capture(enqueue));
  }
  if (entry.graph != nullptr) return gpu_->driver().cuGraphLaunch(entry.graph->get(), stream);
  SG_ASSIGN_OR_RETURN(entry.launches, enqueue(stream));
  return absl::OkStatus();
}

// The capture uses a stream of its own, because the caller's may be the default one, which cannot
// be captured.
absl::StatusOr<std::unique_ptr<Replays::Graph>> Replays::Capture(Enqueue enqueue) const {
  const Driver& driver = gpu_->driver();
  OwnedStream stream(gpu_);
  Owned<GraphHandle, &Driver::cuGraphDestroy> captured(gpu_);
  SG_RETURN_IF_ERROR(driver.cuStreamCreate(stream.place(), kStreamIndependent));
  SG_RETURN_IF_ERROR(driver.cuStreamBeginCapture_v2(stream.get(), kCaptureThisThread));
  const absl::Status status = enqueue(stream.get()).status();
  const int ended = driver.cuStreamEndCapture.address(stream.get(), captured.place());
  if (ended == kCaptureSpoilt) return nullptr;
  SG_RETURN_IF_ERROR(status);
  if (ended != 0) return driver.Failure("cuStreamEndCapture", ended);
  auto graph = std::make_unique<Graph>(gpu_);
  SG_RETURN_IF_ERROR(driver.cuGraphInstantiateWithFlags(graph->place(), captured.get(), 0));
  return graph;
}

}  // namespace stillgraph::internal::cuda
