// Finds what an NPU cannot run, without needing an NPU.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/backends/ascend/lowering/chip.h"
#include "stillgraph/engine/backends/ascend/lowering/lower.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::internal::ascend {

// One Unimplemented for each node that the chip cannot run, in the words of Compile. It takes CANN
// to have every operator.
std::vector<RefusedNode> RefusedNodes(const Graph& graph, const Chip& chip,
                                      const AscendOptions& options = {});

}  // namespace stillgraph::internal::ascend
