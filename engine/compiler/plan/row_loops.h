// Finds the fusion groups that can run together, a block of rows at a time.
#pragma once

#include <vector>

#include "stillgraph/engine/compiler/plan/plan.h"

namespace stillgraph::internal {

// Appends the steps to the plan's, in their order. A buffer of the arena that only one loop
// uses becomes local to it.
void GatherRowLoops(const Program& program, std::vector<PlanStep> steps, int64_t max_weight_bytes,
                    Plan& plan);

}  // namespace stillgraph::internal
