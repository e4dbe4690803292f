// Finds, by their structure, the groups of primitives that a back end with composites runs as one.
#pragma once

#include "stillgraph/engine/compiler/program.h"

namespace stillgraph::internal {

// Softmax and LayerNorm, whether one op made them or many. Constants must have been folded. A
// composite rounds just where its parts would have, and a part that something else reads stays.
void RecogniseComposites(Program& program);

// Before folding, which would widen them for good: lets each MatMul read its 16-bit weights as they
// are.
void KeepWeightsNarrow(Program& program);

}  // namespace stillgraph::internal
