// The memory plan: a liveness analysis that finds which buffers can share memory, whatever the
// sizes turn out to be.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "stillgraph/engine/compiler/plan/plan.h"

namespace stillgraph::internal {

// `used` lists the buffers of each step, with repeats. Sets their `index`, and returns the size of
// each slot. Two share one if their lives do not overlap and their sizes are in a fixed ratio.
std::vector<Dim> AssignSlots(absl::Span<const std::vector<int>> used,
                             absl::FunctionRef<Dim(int buffer)> size_of,
                             absl::Span<Buffer> buffers);

}  // namespace stillgraph::internal
