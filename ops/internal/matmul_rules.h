// What the ops that multiply matrices share.
#pragma once

#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {

// Casts to a dtype that prim::MatMul takes.
Expr ForMatMul(Expr x);

inline absl::Span<const Dim> BatchOf(Expr x) {
  return absl::MakeConstSpan(x.shape()).first(x.rank() - 2);
}

// Broadcasts the axes before the last two against each other.
std::pair<Expr, Expr> InOneBatch(Expr x, Expr y);

// Multiplies the matrices on the last two axes. The other axes broadcast.
Expr EmitMatMul(Expr x, Expr y);

absl::Status RequireBytes(Lowering& op, int index);
// Requires that a factor is u8 or i8, and gives its zero point in that dtype. By default that is 0.
absl::StatusOr<Expr> ZeroPointOf(Lowering& op, int factor, int zero_point);
// Gives u8 or i8 as i8, with 128 taken off u8. Doing that to a factor and to its zero point keeps
// their difference. The result is contiguous, whatever view x is.
Expr SignedBytes(Expr x);
// Turns a product of SignedBytes into that of the factors less their zero points. `column_sums` are
// those of SignedBytes along the depth; they and the zero points broadcast to the product.
// `rows_by` gives the product of the rows with columns that each repeat one of its i32 numbers.
Expr LessZeroPoints(Expr product, const Dim& depth, Expr rows_zero, Expr columns_zero,
                    Expr column_sums, absl::FunctionRef<Expr(Expr)> rows_by);

absl::StatusOr<Outputs> LowerEinsum(Lowering& op);

}  // namespace stillgraph::internal
