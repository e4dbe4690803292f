// Finds, by their structure, the groups of primitives that a back end with composites runs as one.
#pragma once

#include "stillgraph/engine/compiler/program.h"

namespace stillgraph::internal {

// Softmax, LayerNorm and Gelu, whether one op made them or many. Constants must have been folded.
// The first two round just where their parts would have. A part that something else reads stays.
void RecogniseComposites(Program& program);

// Before folding, which would widen them for good: lets each MatMul read its 16-bit weights as they
// are.
void KeepWeightsNarrow(Program& program);

}  // namespace stillgraph::internal
