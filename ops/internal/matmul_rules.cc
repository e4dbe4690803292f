#include "stillgraph/ops/internal/matmul_rules.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/ops/internal/operands.h"

namespace stillgraph::internal {

Expr ForMatMul(Expr x) {
  // The low bits of a product of integers do not depend on how wide it is.
  return IsInteger(x.dtype()) && ByteSize(x.dtype()) < 4 ? x.Cast(DType::kI32) : ForCompute(x);
}

std::pair<Expr, Expr> InOneBatch(Expr x, Expr y) {
  const Shape batch = CommonShape({Shape(x.shape().begin(), x.shape().end() - 2),
                                   Shape(y.shape().begin(), y.shape().end() - 2)});
  const auto in_batch = [&](Expr matrices) {
    Shape whole = batch;
    whole.insert(whole.end(), matrices.shape().end() - 2, matrices.shape().end());
    return matrices.BroadcastTo(whole);
  };
  return {in_batch(x), in_batch(y)};
}

Expr EmitMatMul(Expr x, Expr y) {
  const auto [left, right] = InOneBatch(x, y);
  TensorType type = left.type();
  type.shape.back() = right.shape().back();
  return left.Emit(prim::MatMul{}, std::move(type), {right});
}

absl::Status RequireBytes(Lowering& op, int index) {
  const DType dtype = op.input(index).dtype();
  if (dtype == DType::kU8 || dtype == DType::kI8) return absl::OkStatus();
  return Invalid(op.input_name(index), " must be u8 or i8");
}

absl::StatusOr<Expr> ZeroPointOf(Lowering& op, int factor, int zero_point) {
  SG_RETURN_IF_ERROR(RequireBytes(op, factor));
  if (!op.has_input(zero_point)) return op.input(factor).Like(0);
  if (!op.scalar(zero_point) && op.input(zero_point).dtype() != op.input(factor).dtype())
    return Invalid(op.input_name(zero_point), " must have the dtype of ", op.input_name(factor));
  return InputInto(op, zero_point, op.input(factor).dtype());
}

}  // namespace stillgraph::internal
