#include "stillgraph/ops/internal/matmul_rules.h"

#include "stillgraph/ops/internal/operands.h"

namespace stillgraph::internal {

Expr ForMatMul(Expr x) {
  // The low bits of a product of integers do not depend on how wide it is.
  return IsInteger(x.dtype()) && ByteSize(x.dtype()) < 4 ? x.Cast(DType::kI32) : ForCompute(x);
}

Expr EmitMatMul(Expr x, Expr y) {
  const Shape batch = CommonShape({Shape(x.shape().begin(), x.shape().end() - 2),
                                   Shape(y.shape().begin(), y.shape().end() - 2)});
  const auto batch_of = [&](Expr rows_from, Expr columns_from) {
    Shape whole = batch;
    whole.insert(whole.end(),
                 {rows_from.shape()[rows_from.rank() - 2], columns_from.shape().back()});
    return whole;
  };
  return x.BroadcastTo(batch_of(x, x))
      .Emit(prim::MatMul{}, {x.dtype(), batch_of(x, y)}, {y.BroadcastTo(batch_of(y, y))});
}

}  // namespace stillgraph::internal
