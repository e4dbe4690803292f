// Finds a run's failed check, and makes its error message.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/internal/work_queue.h"
#include "stillgraph/engine/runtime/internal/compilation.h"

namespace stillgraph::internal {

// Waits for the work that `instance` has queued, and reads its error record.
absl::StatusOr<Fault> ReadFault(const Program& program, const Instance& instance, WorkQueue& work,
                                absl::Span<uint64_t> record);

// What the run has for a primitive of the graph that no program of ours computes, or null.
using GivenValue = absl::FunctionRef<const Tensor*(PrimitiveId origin)>;

// A run keeps nothing for the sake of a message. The values that it quotes are computed now, from
// the feeds and the values of Ifs, loops and users' kernels, in at most `max_bytes`.
absl::Status DescribeFault(const Compilation& compilation, const CompiledPhase& phase, Fault fault,
                           const Bindings& bindings, TensorList feeds, GivenValue given,
                           int64_t max_bytes, Interruption& interruption);

// The same for runs of the last phase on a stream, whose feeds may have changed by then.
std::shared_ptr<const WorkQueue::Explain> ExplainLater(
    std::shared_ptr<const Compilation> compilation, Bindings bindings, int64_t max_bytes);

}  // namespace stillgraph::internal
