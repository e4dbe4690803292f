// A graph must save and load again to the same bytes, and must compile and run or
// be refused. The CPU must then agree with the reference wherever docs/numerics.md says "exact".
#pragma once

#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::fuzz {

void RequirePromisesOf(const Graph& graph);

}  // namespace stillgraph::fuzz
