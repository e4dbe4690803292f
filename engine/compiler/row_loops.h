// The row mode: finds the passes that can run together, a block of rows at a time.
#pragma once

#include <vector>

#include "stillgraph/engine/compiler/plan.h"

namespace stillgraph::internal {

// Appends the passes to the plan's steps, in their order. A buffer of the arena that only one loop
// uses becomes local to it.
void GatherRowLoops(const Program& program, std::vector<Pass> passes, Plan& plan);

}  // namespace stillgraph::internal
