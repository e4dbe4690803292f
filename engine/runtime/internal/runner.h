// The inside of a Context: binds sizes, provides memory, and runs the phases.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/internal/work_queue.h"
#include "stillgraph/engine/core/stream.h"
#include "stillgraph/engine/runtime/internal/check_log.h"
#include "stillgraph/engine/runtime/internal/feeds.h"
#include "stillgraph/engine/runtime/internal/fetches.h"
#include "stillgraph/engine/runtime/internal/overlaps.h"
#include "stillgraph/engine/runtime/internal/phase_runner.h"

namespace stillgraph::internal {

class ControlFlow;

class Runner {
 public:
  using SymbolSizes = absl::Span<const std::pair<std::string_view, int64_t>>;

  explicit Runner(std::shared_ptr<const Compilation> compilation);
  ~Runner();

  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs, RunSeed& seed,
                   Interruption& interruption) {
    return Attempt(feeds, outputs, seed, interruption, nullptr);
  }
  // It may return before the work is done.
  absl::Status Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs, RunSeed& seed,
                   const Stream& stream);
  // Returns once the last run on a stream has finished.
  absl::Status AwaitQueuedRun();
  absl::Status Reserve(SymbolSizes sizes);
  // Memory that the caller holds for these runs, and that counts against their limit.
  void set_held_bytes(int64_t bytes) { held_bytes_ = bytes; }

  // The bytes that a run of these sizes would need. Nothing is allocated.
  struct Needs {
    int64_t working, outputs;
  };
  absl::StatusOr<Needs> NeedsAt(SymbolSizes sizes);

  const Compilation& compilation() const { return *compilation_; }

  // About how much memory it holds between runs.
  int64_t EstimateBytes() const;

  // For a profiler.
  absl::Span<PhaseRunner> phases() { return absl::MakeSpan(phases_); }
  const Bindings& bindings() const { return bindings_; }

 private:
  absl::Status Attempt(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs, RunSeed& seed,
                       Interruption& interruption, const Stream* stream);

  // Binds the first phase, and the others as if every size that depends on values were at its most.
  // With Ifs or loops, all is left to the run.
  absl::Status Bind(absl::Span<Tensor> outputs);
  absl::Status BindAtMost(PhaseRunner& runner, absl::Span<Tensor> outputs);
  absl::Status CheckGuards(const CompiledPhase& phase);
  absl::Status BindInRun(size_t at, WorkQueue* work);
  bool IsInLoop(const Phase& phase) const;
  // Frees the working memory, which the next run allocates again.
  void Release();

  // The arenas, and the outputs that the current run allocates.
  Footprint Needed() const;
  absl::Status CheckLimit(int64_t extra_bytes = 0) const;
  absl::Status Charge(int64_t bytes);
  int64_t SpareBytes() const;
  absl::Status ProvideMemory();

  absl::Status RunBlocking(absl::Span<Tensor> outputs, Interruption& interruption);
  absl::Status RunOnStream(absl::Span<Tensor> outputs, WorkQueue& work);
  absl::Status QueueOnStream(absl::Span<Tensor> outputs, WorkQueue& work);
  // Binds a phase if it is not bound, finds its tensors, and has the back end run or queue it.
  absl::StatusOr<Fault> Start(size_t at, absl::Span<Tensor> outputs, Interruption& interruption,
                              WorkQueue* work);
  const Tensor* TensorAt(Phase::Source source) const;
  // What an If, a loop or a user's kernel has given for a primitive of the graph. Null if that
  // is overwritten, or if it is none of those.
  const Tensor* GivenValueOf(PrimitiveId origin) const;
  absl::Status RequireFed(Phase::Source source) const;
  // Runs a range of phases, and after each reads its failed checks and its measured sizes.
  absl::Status RunPhases(size_t first, size_t end, absl::Span<Tensor> outputs,
                         Interruption& interruption, WorkQueue* work);
  absl::Status RunAll(absl::Span<Tensor> outputs, Interruption& interruption, WorkQueue* work);

  std::shared_ptr<const Compilation> compilation_;
  Feeds feeds_;
  OverlapCheck overlaps_;
  std::vector<Arena> arenas_;
  std::vector<PhaseRunner> phases_;
  Fetches fetches_;
  Footprint footprint_;  // The total over all the phases.
  bool bound_ = false;
  Bindings bindings_;
  int64_t held_bytes_ = 0;
  std::unique_ptr<ControlFlow> control_;  // Null if there is no If and no loop.
  CheckLog check_log_;
  bool logs_checks_ = false;  // Whether the bodies of loops now put their error records there.

  // The arenas are busy until the last run on a stream has reached this event.
  std::shared_ptr<Event> queued_;
  // Makes the message for a check that fails on a stream, at the sizes that are bound.
  std::shared_ptr<const WorkQueue::Explain> explain_;
};

}  // namespace stillgraph::internal
