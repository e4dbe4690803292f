// Graphs of one node, which stand for an op when a device is asked what it runs.
#pragma once

#include <vector>

#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::reference {

// One for each combination of the op's choices and flags that the builder accepts. `dtype` is that
// of the main data input, or of the attribute `dtype` if there is no input.
std::vector<Graph> SamplesOf(const internal::OpDef& op, DType dtype);

}  // namespace stillgraph::reference
