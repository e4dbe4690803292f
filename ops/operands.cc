#include "stillgraph/ops/operands.h"

#include <algorithm>

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"

namespace stillgraph::internal {

DType QuotientDType(DType dtype) {
  if (IsFloat(dtype)) return dtype;
  return ByteSize(dtype) <= 2 ? DType::kF32 : DType::kF64;
}

absl::StatusOr<DType> CommonDType(Lowering& op, int first, int second) {
  const DType a = op.input(first).dtype();
  const DType b = op.input(second).dtype();
  // Scalars are bool, i64, u64 or f64, in that order.
  if (op.scalar(first) && op.scalar(second)) return std::max(a, b);
  if (op.scalar(first)) return IsFloat(a) ? QuotientDType(b) : b;
  if (op.scalar(second)) return IsFloat(b) ? QuotientDType(a) : a;
  if (a == b) return a;
  return Invalid(op.input_name(first), " and ", op.input_name(second),
                 " must have the same dtype; convert one with Cast");
}

absl::StatusOr<Expr> InputAs(Lowering& op, int index, DType dtype) {
  const std::optional<Scalar>& scalar = op.scalar(index);
  if (!scalar) return op.input(index).Cast(dtype);
  if (IsInteger(scalar->dtype()) && !Fits(*scalar, dtype)) {
    return Invalid(scalar->ToString(), " does not fit ", dtype, "; widen the tensor with Cast");
  }
  return op.Constant(*scalar, dtype);
}

Expr CastClampingIntegers(Expr x, DType to) {
  if (!IsInteger(x.dtype()) || !IsInteger(to)) return x.Cast(to);
  VisitDType(to, [&]<class T>() {
    if constexpr (Integer<T>) {
      // A bound that the source cannot hold is one that it cannot pass.
      if (IsSigned(x.dtype()) && Fits(Lowest<T>(), x.dtype())) {
        x = Map(MapFn::kMaximum, {x, x.Like(Lowest<T>())});
      }
      if (Fits(Highest<T>(), x.dtype())) x = Map(MapFn::kMinimum, {x, x.Like(Highest<T>())});
    }
  });
  return x.Cast(to);
}

}  // namespace stillgraph::internal
