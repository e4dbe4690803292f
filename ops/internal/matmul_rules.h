// What the ops that multiply matrices share.
#pragma once

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {

// Casts to a dtype that prim::MatMul takes.
Expr ForMatMul(Expr x);

// Multiplies the matrices on the last two axes. The other axes broadcast.
Expr EmitMatMul(Expr x, Expr y);

absl::StatusOr<Outputs> LowerEinsum(Lowering& op);

}  // namespace stillgraph::internal
