#include "stillgraph/ops/comparison.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/graph/apply.h"
#include "stillgraph/ops/operands.h"
#include "stillgraph/ops/registry.h"

namespace stillgraph {
namespace internal {
namespace {

bool IsOutOfRange(const std::optional<Scalar>& scalar, DType dtype) {
  return scalar && IsInteger(scalar->dtype()) && !Fits(*scalar, dtype);
}

// Compares input `kLeft` with the other one.
template <MapFn kFn, int kLeft = 0>
absl::StatusOr<Outputs> LowerComparison(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, 0, 1));
  SG_RETURN_IF_ERROR(op.RequireBroadcast());
  Expr sides[] = {op.input(0), op.input(1)};
  for (const int i : {0, 1}) {
    if (!IsOutOfRange(op.scalar(i), dtype)) {
      sides[i] = ForCompute(sides[i].Cast(dtype));
    } else if (IsFloat(dtype)) {
      sides[i] = sides[i].Cast(ComputeDType(dtype));  // Narrowing would make it an infinity.
    } else {
      // The scalar lies to one side of every element, as it does of zero.
      sides[i] = op.input(i);
      sides[1 - i] = sides[i].Like(0);
      return Map(kFn, {sides[kLeft], sides[1 - kLeft]}).BroadcastTo(op.input(1 - i).shape());
    }
  }
  return Map(kFn, {sides[kLeft], sides[1 - kLeft]});
}

template <MapFn kFn>
absl::StatusOr<Outputs> LowerClassification(Lowering& op) {
  const Expr x = op.input(0);
  if (IsFloat(x.dtype())) return Map(kFn, {x});
  return op.Constant(kFn == MapFn::kIsFinite, DType::kBool).BroadcastTo(x.shape());
}

absl::StatusOr<Outputs> LowerWhere(Lowering& op) {
  if (op.input(0).dtype() != DType::kBool) {
    return Invalid("condition must be bool; make one with a comparison or Cast");
  }
  SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, 1, 2));
  SG_RETURN_IF_ERROR(op.RequireBroadcast());
  SG_ASSIGN_OR_RETURN(const Expr x, InputAs(op, 1, dtype));
  SG_ASSIGN_OR_RETURN(const Expr y, InputAs(op, 2, dtype));
  return Select(op.input(0), x, y);
}

using enum MapFn;
constexpr OpDef kEqualOp{"Equal", {"x", "y"}, {"result"}, {}, LowerComparison<kEqual>};
constexpr OpDef kNotEqualOp{"NotEqual", {"x", "y"}, {"result"}, {}, LowerComparison<kNotEqual>};
constexpr OpDef kLessOp{"Less", {"x", "y"}, {"result"}, {}, LowerComparison<kLess>};
constexpr OpDef kLessEqualOp{"LessEqual", {"x", "y"}, {"result"}, {}, LowerComparison<kLessEqual>};
constexpr OpDef kGreaterOp{"Greater", {"x", "y"}, {"result"}, {}, LowerComparison<kLess, 1>};
constexpr OpDef kGreaterEqualOp{
    "GreaterEqual", {"x", "y"}, {"result"}, {}, LowerComparison<kLessEqual, 1>};
constexpr OpDef kIsNanOp{"IsNan", {"x"}, {"result"}, {}, LowerClassification<kIsNan>};
constexpr OpDef kIsInfOp{"IsInf", {"x"}, {"result"}, {}, LowerClassification<kIsInf>};
constexpr OpDef kIsFiniteOp{"IsFinite", {"x"}, {"result"}, {}, LowerClassification<kIsFinite>};
constexpr OpDef kWhereOp{"Where", {"condition", "x", "y"}, {"result"}, {}, LowerWhere};

constexpr const OpDef* kOps[] = {&kEqualOp,    &kNotEqualOp,     &kLessOp,  &kLessEqualOp,
                                 &kGreaterOp,  &kGreaterEqualOp, &kIsNanOp, &kIsInfOp,
                                 &kIsFiniteOp, &kWhereOp};

}  // namespace

OpRegistry ComparisonOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value Equal(const Operand& x, const Operand& y) { return Apply(internal::kEqualOp, {&x, &y})[0]; }

Value NotEqual(const Operand& x, const Operand& y) {
  return Apply(internal::kNotEqualOp, {&x, &y})[0];
}

Value Less(const Operand& x, const Operand& y) { return Apply(internal::kLessOp, {&x, &y})[0]; }

Value LessEqual(const Operand& x, const Operand& y) {
  return Apply(internal::kLessEqualOp, {&x, &y})[0];
}

Value Greater(const Operand& x, const Operand& y) {
  return Apply(internal::kGreaterOp, {&x, &y})[0];
}

Value GreaterEqual(const Operand& x, const Operand& y) {
  return Apply(internal::kGreaterEqualOp, {&x, &y})[0];
}

Value IsNan(const Operand& x) { return Apply(internal::kIsNanOp, {&x})[0]; }
Value IsInf(const Operand& x) { return Apply(internal::kIsInfOp, {&x})[0]; }
Value IsFinite(const Operand& x) { return Apply(internal::kIsFiniteOp, {&x})[0]; }

Value Where(const Operand& condition, const Operand& x, const Operand& y) {
  return Apply(internal::kWhereOp, {&condition, &x, &y})[0];
}

}  // namespace stillgraph
