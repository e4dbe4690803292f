#include "stillgraph/ops/arithmetic.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/graph/apply.h"
#include "stillgraph/ops/operands.h"
#include "stillgraph/ops/registry.h"

namespace stillgraph {
namespace internal {
namespace {

absl::Status RequireNumeric(DType dtype) {
  if (dtype != DType::kBool) return absl::OkStatus();
  return Invalid("there is no arithmetic on bool; convert it with Cast");
}

absl::StatusOr<DType> CheckOperands(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, 0, 1));
  for (const int i : {0, 1}) {
    if (!op.scalar(i)) SG_RETURN_IF_ERROR(RequireNumeric(op.input(i).dtype()));
  }
  SG_RETURN_IF_ERROR(RequireNumeric(dtype));
  SG_RETURN_IF_ERROR(op.RequireBroadcast());
  return dtype;
}

template <MapFn kFn>
absl::StatusOr<Outputs> LowerBinary(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, CheckOperands(op));
  SG_ASSIGN_OR_RETURN(const Expr x, InputAs(op, 0, ComputeDType(dtype)));
  SG_ASSIGN_OR_RETURN(const Expr y, InputAs(op, 1, ComputeDType(dtype)));
  return Map(kFn, {x, y}).Cast(dtype);
}

absl::StatusOr<Outputs> LowerAbs(Lowering& op) {
  const Expr x = op.input(0);
  SG_RETURN_IF_ERROR(RequireNumeric(x.dtype()));
  return IsUnsigned(x.dtype()) ? x : Map(MapFn::kAbs, {ForCompute(x)}).Cast(x.dtype());
}

std::string DescribeZeroDivisor(int64_t element, absl::Span<const Tensor> details) {
  const Sizes& sizes = details[0].sizes();
  if (sizes.empty()) return "integer division by zero";
  return absl::StrCat("integer division by zero at y", FormatList(Unravel(element, sizes)));
}

absl::Status RequireNonzero(Lowering& op, Expr divisor) {
  const Tensor& known = divisor.primitive().known;
  if (known.is_null()) return op.Check(divisor == divisor.Like(0), {divisor}, DescribeZeroDivisor);
  // A constant of any size is searched where it lies.
  return VisitDType(known.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < known.element_count(); ++i) {
      if (!Convert<bool>(ElementAt<T>(known, i))) return Invalid(DescribeZeroDivisor(i, {known}));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Outputs> LowerDivide(Lowering& op) {
  SG_ASSIGN_OR_RETURN(DType dtype, CheckOperands(op));
  const auto mode = op.choice<DivideMode>("mode");
  const std::optional<DType> chosen = op.attr<DType>("dtype");
  if (chosen && mode != DivideMode::kTrue) return Invalid("dtype goes only with mode \"true\"");
  if (chosen && !IsFloat(*chosen)) {
    return Invalid("dtype must be a float, not ", *chosen, "; for an integer quotient use mode ",
                   "\"trunc\" or \"floor\"");
  }
  if (mode == DivideMode::kTrue) dtype = chosen.value_or(QuotientDType(dtype));
  SG_ASSIGN_OR_RETURN(const Expr x, InputAs(op, 0, ComputeDType(dtype)));
  SG_ASSIGN_OR_RETURN(const Expr y, InputAs(op, 1, ComputeDType(dtype)));

  if (IsInteger(dtype)) {
    SG_RETURN_IF_ERROR(RequireNonzero(op, y));
    return mode == DivideMode::kFloor ? Map(MapFn::kFloorDivide, {x, y}) : x / y;
  }
  if (mode == DivideMode::kTrue) return (x / y).Cast(dtype);
  return Map(mode == DivideMode::kFloor ? MapFn::kFloor : MapFn::kTruncate, {x / y}).Cast(dtype);
}

constexpr OpDef kAdd{"Add", {"x", "y"}, {"sum"}, {}, LowerBinary<MapFn::kAdd>};
constexpr OpDef kSubtract{
    "Subtract", {"x", "y"}, {"difference"}, {}, LowerBinary<MapFn::kSubtract>};
constexpr OpDef kMultiply{"Multiply", {"x", "y"}, {"product"}, {}, LowerBinary<MapFn::kMultiply>};
constexpr OpDef kAbs{"Abs", {"x"}, {"magnitude"}, {}, LowerAbs};

constexpr AttrDef kMode{"mode", AttrKind::kString, false, {"true", "trunc", "floor"}};
constexpr OpDef kDivide{
    "Divide", {"x", "y"}, {"quotient"}, {kMode, {"dtype", AttrKind::kDType}}, LowerDivide};

constexpr const OpDef* kOps[] = {&kAdd, &kSubtract, &kMultiply, &kDivide, &kAbs};

}  // namespace

OpRegistry ArithmeticOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value Add(const Operand& x, const Operand& y) { return Apply(internal::kAdd, {&x, &y})[0]; }

Value Subtract(const Operand& x, const Operand& y) {
  return Apply(internal::kSubtract, {&x, &y})[0];
}

Value Multiply(const Operand& x, const Operand& y) {
  return Apply(internal::kMultiply, {&x, &y})[0];
}

Value Abs(const Operand& x) { return Apply(internal::kAbs, {&x})[0]; }

Value Divide(const Operand& x, const Operand& y, const DivideOptions& options) {
  std::vector<internal::Attr> attrs;
  if (options.mode != DivideMode::kTrue) attrs.push_back(ChoiceAttr(internal::kMode, options.mode));
  if (options.dtype) attrs.push_back({"dtype", *options.dtype});
  return Apply(internal::kDivide, {&x, &y}, std::move(attrs))[0];
}

}  // namespace stillgraph
