#include "stillgraph/ops/internal/matmul_rules.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/operands.h"

namespace stillgraph::internal {
namespace {

// SignedBytes, as i32.
Expr WithoutOffset(Expr bytes) {
  const Expr wide = bytes.Cast(DType::kI32);
  return wide - wide.Like(bytes.dtype() == DType::kU8 ? 128 : 0);
}

}  // namespace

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

Expr SignedBytes(Expr x) { return WithoutOffset(x).Cast(DType::kI8); }

// Hardware multiplies signed bytes, and a difference of two needs nine bits. So the zero points
// come off afterwards, through the sums of the rows and of the columns.
Expr EmitByteProduct(Expr rows, Expr columns, Expr rows_zero, Expr columns_zero) {
  const int last = columns.rank() - 1;
  const Expr product =
      EmitMatMul(rows.Cast(DType::kI32), columns.Cast(DType::kI32).MoveAxis(last, last - 1));
  const auto sums = [](Expr lines) {
    const AxisSet depth = AxisSet{1} << (lines.rank() - 1);
    return KeepDims(lines.Reduce(ReduceFn::kSum, depth), lines, depth);
  };
  // What belongs to the columns folds if they are constant. What belongs to the rows takes the
  // product's shape at once, so that it needs no region of its own.
  const Expr zero = WithoutOffset(columns_zero);
  const Expr depth = rows.emitter->FromDims({rows.shape().back()}, {}).Cast(DType::kI32);
  const Expr of_columns = sums(columns).MoveAxis(last, last - 1).Cast(DType::kI32) - depth * zero;
  const Expr of_rows = sums(rows).BroadcastTo(product.shape()).Cast(DType::kI32);
  return product - WithoutOffset(rows_zero.BroadcastTo(product.shape())) * of_columns -
         of_rows * zero;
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
