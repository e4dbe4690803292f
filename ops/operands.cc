#include "stillgraph/ops/operands.h"

#include <algorithm>

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/core/text.h"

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

absl::StatusOr<Expr> InputInto(Lowering& op, int index, DType dtype) {
  if (const std::optional<Scalar>& scalar = op.scalar(index)) {
    if (Fits(*scalar, dtype)) return op.Constant(*scalar, dtype);
    return Invalid(scalar->ToString(), " does not fit ", dtype);
  }
  if (op.input(index).dtype() == dtype) return op.input(index);
  return Invalid(op.input_name(index), " must be ", dtype, "; convert it with Cast");
}

absl::Status RequireNumeric(DType dtype) {
  if (dtype != DType::kBool) return absl::OkStatus();
  return Invalid("there is no arithmetic on bool; convert it with Cast");
}

absl::Status RequireFloat(Lowering& op, int index) {
  if (IsFloat(op.input(index).dtype())) return absl::OkStatus();
  return Invalid(op.input_name(index), " must be a float; convert it with Cast");
}

absl::StatusOr<DType> ArithmeticDType(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, 0, 1));
  for (const int i : {0, 1}) {
    if (!op.scalar(i)) SG_RETURN_IF_ERROR(RequireNumeric(op.input(i).dtype()));
  }
  SG_RETURN_IF_ERROR(RequireNumeric(dtype));
  SG_RETURN_IF_ERROR(op.RequireBroadcast());
  return dtype;
}

absl::StatusOr<Expr> MapInputs(Lowering& op, MapFn fn, DType dtype) {
  absl::InlinedVector<Expr, 2> operands;
  for (int i = 0; i < op.input_count(); ++i) {
    SG_ASSIGN_OR_RETURN(operands.emplace_back(), InputAs(op, i, ComputeDType(dtype)));
  }
  return Map(fn, operands).Cast(dtype);
}

std::string PlaceIn(std::string_view name, const Tensor& tensor, int64_t element) {
  if (tensor.rank() == 0) return "";
  return absl::StrCat(" at ", name, FormatList(Unravel(element, tensor.sizes())));
}

absl::Status CheckEach(Lowering& op, Expr x, std::string_view name, Expr failed,
                       bool (*fails)(double), std::string_view problem) {
  const auto describe = [=](int64_t element, absl::Span<const Tensor> details) {
    return absl::StrCat(problem, PlaceIn(name, details[0], element));
  };
  const Tensor& known = x.primitive().known;
  if (known.is_null()) return op.Check(failed, {x}, describe);
  return VisitDType(known.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < known.element_count(); ++i) {
      if (fails(Convert<double>(ElementAt<T>(known, i)))) return Invalid(describe(i, {known}));
    }
    return absl::OkStatus();
  });
}

Expr CastClampingIntegers(Expr x, DType to) {
  if (!IsInteger(x.dtype()) || !IsInteger(to)) return x.Cast(to);
  VisitDType(to, [&]<class T>() {
    if constexpr (Integer<T>) {
      // Only a source that can hold the number beyond a bound can pass it.
      const bool goes_lower =
          IsSigned(x.dtype()) && (!IsSigned(to) || sizeof(T) < ByteSize(x.dtype()));
      const bool goes_higher =
          to != DType::kU64 && Fits(static_cast<uint64_t>(Highest<T>()) + 1, x.dtype());
      if (goes_lower) x = Map(MapFn::kMaximum, {x, x.Like(Lowest<T>())});
      if (goes_higher) x = Map(MapFn::kMinimum, {x, x.Like(Highest<T>())});
    }
  });
  return x.Cast(to);
}

}  // namespace stillgraph::internal
