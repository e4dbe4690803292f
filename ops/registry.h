// Every standard op, by family. The tables are explicit because a static initialiser that
// registered an op would be dropped from a static library.
#pragma once

#include "stillgraph/engine/graph/op_def.h"

namespace stillgraph::internal {

OpRegistry ArithmeticOps();
OpRegistry CastOps();
OpRegistry ComparisonOps();
OpRegistry ImageOps();
OpRegistry ReductionOps();
OpRegistry SearchOps();
OpRegistry ShapeOps();
OpRegistry SparseOps();

// All of the above.
OpRegistry StandardOps();

}  // namespace stillgraph::internal
