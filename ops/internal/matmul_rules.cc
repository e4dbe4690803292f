#include "stillgraph/ops/internal/matmul_rules.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/ops/internal/operands.h"

namespace stillgraph::internal {
namespace {

// SignedBytes, as i32.
Expr WithoutOffset(Expr bytes) {
  const Expr wide = bytes.Cast(DType::kI32);
  return wide - wide.Like(bytes.dtype() == DType::kU8 ? 128 : 0);
}

// Whether SignedBytes of these zero points is known to be 0, as it is for most weights.
bool IsSymmetric(Expr zero_points) {
  if (!zero_points.is_known()) return false;
  const Tensor& known = zero_points.primitive().known;
  const Extent extent(known);
  const auto middle = static_cast<std::byte>(known.dtype() == DType::kU8 ? 128 : 0);
  return !IsMapped(known) &&
         std::count(extent.data(), extent.data() + extent.bytes(), middle) == extent.bytes();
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
Expr LessZeroPoints(Expr product, const Dim& depth, Expr rows_zero, Expr columns_zero,
                    Expr column_sums, absl::FunctionRef<Expr(Expr)> rows_by) {
  // What belongs to the columns folds if they are constant. What belongs to the rows is broadcast
  // at once, so that it needs no region of its own.
  const Expr zero = WithoutOffset(columns_zero);
  const Expr of_columns = column_sums.Cast(DType::kI32) -
                          product.emitter->FromDims({depth}, {}).Cast(DType::kI32) * zero;
  const Shape both = CommonShape({rows_zero.shape(), of_columns.shape()});
  const Expr result = product - WithoutOffset(rows_zero.BroadcastTo(both)) * of_columns;
  return IsSymmetric(columns_zero) ? result : result - rows_by(zero);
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
