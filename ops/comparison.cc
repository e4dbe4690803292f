#include "stillgraph/ops/comparison.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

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
      // Narrowing the scalar would make it an infinity, so the comparison is made in the wider
      // dtype.
      sides[i] = sides[i].Cast(ComputeDType(dtype));
    } else {
      // The scalar is beyond the dtype's range, so it compares with every element as it does with
      // zero.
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

absl::StatusOr<Outputs> LowerSignBit(Lowering& op) {
  const Expr x = ForCompute(op.input(0));
  return (IsFloat(x.dtype()) ? Map(MapFn::kCopySign, {x.Like(1), x}) : x) < x.Like(0);
}

template <MapFn kFn>
absl::StatusOr<Outputs> LowerExtreme(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, 0, 1));
  SG_RETURN_IF_ERROR(op.RequireBroadcast());
  return MapInputs(op, kFn, dtype);
}

absl::StatusOr<Outputs> LowerClip(Lowering& op) {
  SG_RETURN_IF_ERROR(op.RequireBroadcast());
  if (!op.scalar(0)) SG_RETURN_IF_ERROR(RequireOneDType(op));
  DType dtype = op.input(0).dtype();
  for (const int bound : {1, 2}) {
    if (!op.has_input(bound)) continue;
    SG_ASSIGN_OR_RETURN(const DType common, CommonDType(op, 0, bound));
    if (common != op.input(0).dtype()) dtype = common;
  }
  SG_ASSIGN_OR_RETURN(Expr x, InputAs(op, 0, ComputeDType(dtype)));
  for (const auto& [bound, fn] : {std::pair(1, MapFn::kMaximum), {2, MapFn::kMinimum}}) {
    if (!op.has_input(bound)) continue;
    if (const std::optional<Scalar>& scalar = op.scalar(bound); IsOutOfRange(scalar, x.dtype())) {
      // A floor below every value of the dtype holds already, as does a ceiling above them.
      const auto* as_signed = std::get_if<int64_t>(&scalar->value());
      if ((as_signed && *as_signed < 0) == (fn == MapFn::kMaximum)) continue;
    }
    SG_ASSIGN_OR_RETURN(const Expr limit, InputAs(op, bound, x.dtype()));
    x = Map(fn, {x, limit});
  }
  return x.Cast(dtype);
}

constexpr OpDef kEqual = BinaryOp("Equal", LowerComparison<MapFn::kEqual>, "`x == y`");
constexpr OpDef kNotEqual = BinaryOp("NotEqual", LowerComparison<MapFn::kNotEqual>, "`x != y`");
constexpr OpDef kLess = BinaryOp("Less", LowerComparison<MapFn::kLess>, "`x < y`");
constexpr OpDef kLessEqual = BinaryOp("LessEqual", LowerComparison<MapFn::kLessEqual>, "`x <= y`");
constexpr OpDef kGreater = BinaryOp("Greater", LowerComparison<MapFn::kLess, 1>, "`x > y`");
constexpr OpDef kGreaterEqual =
    BinaryOp("GreaterEqual", LowerComparison<MapFn::kLessEqual, 1>, "`x >= y`");
constexpr OpDef kIsNan = UnaryOp("IsNan", LowerClassification<MapFn::kIsNan>, "For any dtype");
constexpr OpDef kIsInf = UnaryOp("IsInf", LowerClassification<MapFn::kIsInf>, "For any dtype");
constexpr OpDef kIsFinite =
    UnaryOp("IsFinite", LowerClassification<MapFn::kIsFinite>, "Integers and bools always are");
constexpr OpDef kSignBit =
    UnaryOp("SignBit", LowerSignBit, "Whether the sign is set, as it is in -0.0");
constexpr OpDef kMinimum =
    BinaryOp("Minimum", LowerExtreme<MapFn::kMinimum>, "The smaller; NaN if either is");
constexpr OpDef kMaximum =
    BinaryOp("Maximum", LowerExtreme<MapFn::kMaximum>, "The larger; NaN if either is");

constexpr OpDef kWhere{"Where",    {"condition", "x", "y"},
                       {"result"}, {},
                       LowerWhere, "x where the bool condition holds, and y elsewhere"};
constexpr OpDef kClip{"Clip",
                      {"x", "min", "max"},
                      {"result"},
                      {},
                      LowerClip,
                      "`Minimum(Maximum(x, min), max)`. An integer bound that no value of the "
                      "dtype can pass is ignored",
                      2};

constexpr const OpDef* kOps[] = {&kEqual,        &kNotEqual, &kLess,  &kLessEqual, &kGreater,
                                 &kGreaterEqual, &kIsNan,    &kIsInf, &kIsFinite,  &kSignBit,
                                 &kMinimum,      &kMaximum,  &kClip,  &kWhere};

}  // namespace

OpRegistry ComparisonOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value Equal(const Operand& x, const Operand& y) { return Apply(internal::kEqual, {&x, &y})[0]; }
Value NotEqual(const Operand& x, const Operand& y) {
  return Apply(internal::kNotEqual, {&x, &y})[0];
}
Value Less(const Operand& x, const Operand& y) { return Apply(internal::kLess, {&x, &y})[0]; }
Value LessEqual(const Operand& x, const Operand& y) {
  return Apply(internal::kLessEqual, {&x, &y})[0];
}
Value Greater(const Operand& x, const Operand& y) { return Apply(internal::kGreater, {&x, &y})[0]; }
Value GreaterEqual(const Operand& x, const Operand& y) {
  return Apply(internal::kGreaterEqual, {&x, &y})[0];
}
Value IsNan(const Operand& x) { return Apply(internal::kIsNan, {&x})[0]; }
Value IsInf(const Operand& x) { return Apply(internal::kIsInf, {&x})[0]; }
Value IsFinite(const Operand& x) { return Apply(internal::kIsFinite, {&x})[0]; }
Value SignBit(const Operand& x) { return Apply(internal::kSignBit, {&x})[0]; }
Value Minimum(const Operand& x, const Operand& y) { return Apply(internal::kMinimum, {&x, &y})[0]; }
Value Maximum(const Operand& x, const Operand& y) { return Apply(internal::kMaximum, {&x, &y})[0]; }

Value Clip(const Operand& x, const Operand& min, const Operand& max) {
  return Apply(internal::kClip, {&x, &min, &max})[0];
}

Value Where(const Operand& condition, const Operand& x, const Operand& y) {
  return Apply(internal::kWhere, {&condition, &x, &y})[0];
}

}  // namespace stillgraph
