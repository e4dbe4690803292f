#include "stillgraph/engine/backends/cuda/driver/replays.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {

absl::Status Replays::Run(absl::Span<const int64_t> key, size_t begin, size_t end,
                          StreamHandle stream) {
  std::vector<Stretch>& stretches = StretchesOf(key);
  const auto found = std::ranges::lower_bound(stretches, end, {}, &Stretch::end);
  if (found != stretches.end()) return Repeat(begin, *found, stream);
  SG_ASSIGN_OR_RETURN(const int64_t launches, RunNew(begin, end, stream));
  stretches.push_back({end, launches});
  return absl::OkStatus();
}

std::vector<Replays::Stretch>& Replays::StretchesOf(absl::Span<const int64_t> key) {
  auto found = std::ranges::find_if(runs_, [&](const WholeRun& run) { return run.key == key; });
  if (found == runs_.end()) {
    if (runs_.size() < kMaxKept) runs_.emplace_back();
    found = runs_.end() - 1;
    found->key.assign(key.begin(), key.end());
    found->stretches.clear();
  }
  std::rotate(runs_.begin(), found, found + 1);
  return runs_.front().stretches;
}

absl::StatusOr<int64_t> Replays::RunNew(size_t begin, size_t end, StreamHandle stream) {
  for (size_t i = begin; i < end; ++i) {
    const absl::Span<const int64_t> key = steps_.KeyOf(i);
    latest_[i].changed = latest_[i].key != key;
    if (latest_[i].changed) latest_[i].key.assign(key.begin(), key.end());
  }
  // A stretch is forgotten as soon as one of its steps changes, before anything can fail.
  for (size_t i = latest_.size(), next_changed = i; i-- > 0;) {
    if (i >= begin && i < end && latest_[i].changed) next_changed = i;
    if (latest_[i].stretch.end > next_changed) latest_[i].stretch = {};
  }

  int64_t launches = 0;
  for (size_t first = begin, last = begin; first < end; first = last) {
    while (last < end && latest_[last].changed == latest_[first].changed) ++last;
    Stretch& stretch = latest_[first].stretch;
    if (stretch.end == last) {
      SG_RETURN_IF_ERROR(Repeat(first, stretch, stream));
      launches += stretch.launches;
      continue;
    }
    SG_ASSIGN_OR_RETURN(const int64_t own, steps_.Enqueue(first, last, stream));
    if (!latest_[first].changed) stretch = {last, own};
    launches += own;
  }
  return launches;
}

absl::Status Replays::Repeat(size_t begin, Stretch& stretch, StreamHandle stream) {
  // A graph of one kernel is no quicker than the kernel.
  if (stretch.launches > 1 && stretch.graph == nullptr) {
    SG_ASSIGN_OR_RETURN(stretch.graph, Capture(begin, stretch.end));
  }
  if (stretch.graph != nullptr)
    return gpu_->driver().cuGraphLaunch(stretch.graph->executable.get(), stream);
  return steps_.Enqueue(begin, stretch.end, stream).status();
}

// The capture uses a stream of its own, because the caller's may be the default one, which cannot
// be captured.
absl::StatusOr<std::unique_ptr<Replays::Graph>> Replays::Capture(size_t begin, size_t end) {
  const Driver& driver = gpu_->driver();
  OwnedStream stream(gpu_);
  Owned<GraphHandle, &Driver::cuGraphDestroy> captured(gpu_);
  SG_RETURN_IF_ERROR(driver.cuStreamCreate(stream.place(), kStreamIndependent));
  SG_RETURN_IF_ERROR(driver.cuStreamBeginCapture_v2(stream.get(), kCaptureThisThread));
  const absl::Status status = steps_.Enqueue(begin, end, stream.get()).status();
  const int ended = driver.cuStreamEndCapture.address(stream.get(), captured.place());
  if (ended == kCaptureSpoilt) return nullptr;
  SG_RETURN_IF_ERROR(status);
  if (ended != 0) return driver.Failure("cuStreamEndCapture", ended);
  auto graph = std::make_unique<Graph>(gpu_);
  for (size_t i = begin; i < end; ++i) {
    if (auto need = steps_.NeededBy(i)) graph->needs.push_back(std::move(need));
  }
  SG_RETURN_IF_ERROR(
      driver.cuGraphInstantiateWithFlags(graph->executable.place(), captured.get(), 0));
  return graph;
}

}  // namespace stillgraph::internal::cuda
