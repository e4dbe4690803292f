// Common subexpression elimination.
#pragma once

#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

// Of the primitives that compute the same value, keeps only the first.
void MergeCommonSubexpressions(Program& program);

}  // namespace stillgraph::internal
