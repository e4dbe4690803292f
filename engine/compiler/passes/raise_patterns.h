// Recognises the groups of small ops that exporters write for Softmax, LayerNorm and Gelu.
#pragma once

#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Replaces the first two by composites, which round exactly where their parts would have, and Gelu
// by one Map. An intermediate value that something else reads is still computed.
void RaisePatterns(Program& program, const TargetDescription& target);

}  // namespace stillgraph::internal
