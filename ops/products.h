// What the ops that multiply matrices share.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/lowering.h"

namespace stillgraph::internal {

// In a dtype that prim::MatMul takes.
Expr ForProduct(Expr x);

// Of the last two axes. The others broadcast.
Expr MatrixProduct(Expr x, Expr y);

absl::StatusOr<Outputs> LowerEinsum(Lowering& op);

}  // namespace stillgraph::internal
