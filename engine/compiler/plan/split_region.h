// Cuts a long region into several that run in turn.
#pragma once

#include <vector>

#include "stillgraph/engine/compiler/plan/plan.h"

namespace stillgraph::internal {

// A value that a later part needs goes through a new buffer of the arena.
std::vector<Region> SplitRegion(const Region& region, RegionLimits limits,
                                std::vector<Buffer>& buffers);

}  // namespace stillgraph::internal
