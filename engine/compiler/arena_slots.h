// The memory plan.
#pragma once

#include "absl/types/span.h"
#include "stillgraph/engine/compiler/plan.h"

namespace stillgraph::internal {

// Fills plan.slots, and the index of each arena buffer. `bytes` has an entry for every buffer.
// A buffer takes over a free slot of the same symbolic size, so the result holds for all sizes.
void AssignArenaSlots(absl::Span<const Dim> bytes, Plan& plan);

}  // namespace stillgraph::internal
