#include "stillgraph/ops/arithmetic.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

template <MapFn kFn>
absl::StatusOr<Outputs> LowerBinary(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, ArithmeticDType(op));
  return MapInputs(op, kFn, dtype);
}

// `compute` takes the one input in its compute dtype.
absl::StatusOr<Outputs> LowerUnary(Lowering& op, Expr (*compute)(Expr)) {
  const Expr x = op.input(0);
  SG_RETURN_IF_ERROR(RequireNumeric(x.dtype()));
  return compute(ForCompute(x)).Cast(x.dtype());
}

Expr Magnitude(Expr x) { return IsUnsigned(x.dtype()) ? x : Map(MapFn::kAbs, {x}); }

absl::StatusOr<Outputs> LowerAbs(Lowering& op) { return LowerUnary(op, Magnitude); }

absl::StatusOr<Outputs> LowerNegative(Lowering& op) {
  return LowerUnary(
      op, [](Expr x) { return IsFloat(x.dtype()) ? Map(MapFn::kNegate, {x}) : x.Like(0) - x; });
}

absl::StatusOr<Outputs> LowerSign(Lowering& op) {
  return LowerUnary(op, [](Expr x) {
    return Select(x.Like(0) < x, x.Like(1), Select(x < x.Like(0), x.Like(-1), Magnitude(x)));
  });
}

absl::StatusOr<Outputs> LowerSquare(Lowering& op) {
  return LowerUnary(op, [](Expr x) { return x * x; });
}

absl::StatusOr<Outputs> LowerReciprocal(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireNumeric(op.input(0).dtype()));
  const DType dtype = QuotientDType(op.input(0).dtype());
  const Expr x = op.input(0).Cast(ComputeDType(dtype));
  return (x.Like(1) / x).Cast(dtype);
}

template <MapFn kFn>
absl::StatusOr<Outputs> LowerRounding(Lowering& op) {
  return LowerUnary(op, [](Expr x) { return IsFloat(x.dtype()) ? Map(kFn, {x}) : x; });
}

absl::Status RequireNonzero(Lowering& op, Expr y) {
  const auto is_zero = [](double element) { return element == 0; };
  return CheckEach(op, y, "y", y == y.Like(0), is_zero, "integer division by zero");
}

absl::StatusOr<Outputs> Quotient(Lowering& op, DivideMode mode) {
  SG_ASSIGN_OR_RETURN(DType dtype, ArithmeticDType(op));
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

absl::StatusOr<Outputs> LowerDivide(Lowering& op) {
  return Quotient(op, op.choice<DivideMode>("mode"));
}

absl::StatusOr<Outputs> LowerFloorDivide(Lowering& op) { return Quotient(op, DivideMode::kFloor); }

absl::StatusOr<Outputs> LowerRemainder(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, ArithmeticDType(op));
  if (IsFloat(dtype)) return MapInputs(op, MapFn::kRemainder, dtype);
  SG_ASSIGN_OR_RETURN(const Expr x, InputAs(op, 0, dtype));
  SG_ASSIGN_OR_RETURN(const Expr y, InputAs(op, 1, dtype));
  SG_RETURN_IF_ERROR(RequireNonzero(op, y));
  return x - Map(MapFn::kFloorDivide, {x, y}) * y;
}

absl::StatusOr<Outputs> LowerPow(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const DType dtype, ArithmeticDType(op));
  SG_ASSIGN_OR_RETURN(const Expr x, InputAs(op, 0, ComputeDType(dtype)));
  SG_ASSIGN_OR_RETURN(const Expr y, InputAs(op, 1, ComputeDType(dtype)));
  if (op.scalar(1) && std::visit([](auto power) { return static_cast<double>(power) == 2; },
                                 op.scalar(1)->value())) {
    return (x * x).Cast(dtype);
  }
  if (IsSigned(dtype)) {
    const auto is_negative = [](double element) { return element < 0; };
    SG_RETURN_IF_ERROR(
        CheckEach(op, y, "y", y < y.Like(0), is_negative, "a negative power of an integer"));
  }
  return Map(MapFn::kPow, {x, y}).Cast(dtype);
}

constexpr OpDef kAdd = BinaryOp("Add", LowerBinary<MapFn::kAdd>, "`x + y`");
constexpr OpDef kSubtract = BinaryOp("Subtract", LowerBinary<MapFn::kSubtract>, "`x - y`");
constexpr OpDef kMultiply = BinaryOp("Multiply", LowerBinary<MapFn::kMultiply>, "`x * y`");
constexpr OpDef kFloorDivide =
    BinaryOp("FloorDivide", LowerFloorDivide, "`Divide` with mode `floor`");
constexpr OpDef kRemainder = BinaryOp("Remainder", LowerRemainder,
                                      "`x % y`, with the sign of y. An integer y of 0 is an error");
constexpr OpDef kPow = BinaryOp(
    "Pow", LowerPow, "x to the power y. Integers wrap, and a negative integer y is an error");
constexpr OpDef kNegative = UnaryOp("Negative", LowerNegative, "`-x`");
constexpr OpDef kAbs =
    UnaryOp("Abs", LowerAbs, "The magnitude. That of the lowest integer is itself");
constexpr OpDef kSign = UnaryOp("Sign", LowerSign, "-1, 0 or 1; NaN for NaN");
constexpr OpDef kSquare = UnaryOp("Square", LowerSquare, "`x * x`");
constexpr OpDef kReciprocal = UnaryOp("Reciprocal", LowerReciprocal, "`1 / x`, as a true division");
constexpr OpDef kFloor =
    UnaryOp("Floor", LowerRounding<MapFn::kFloor>, "Rounds down; integers stay as they are");
constexpr OpDef kCeil = UnaryOp("Ceil", LowerRounding<MapFn::kCeil>, "Rounds up");
constexpr OpDef kTrunc = UnaryOp("Trunc", LowerRounding<MapFn::kTruncate>, "Rounds towards zero");
constexpr OpDef kRound = UnaryOp("Round", LowerRounding<MapFn::kRoundEven>,
                                 "Rounds to the nearest integer, and ties to the even one");

constexpr AttrDef kMode{"mode", AttrKind::kString, false, {"true", "trunc", "floor"}};
constexpr OpDef kDivide{
    "Divide",     {"x", "y"},
    {"quotient"}, {kMode, {"dtype", AttrKind::kDType}},
    LowerDivide,  "`x / y`: [a true division, or one that keeps the dtype](op-rules.md#divide)"};

constexpr const OpDef* kOps[] = {
    &kAdd, &kSubtract, &kMultiply, &kDivide,     &kFloorDivide, &kRemainder, &kPow,   &kNegative,
    &kAbs, &kSign,     &kSquare,   &kReciprocal, &kFloor,       &kCeil,      &kTrunc, &kRound};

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
Value FloorDivide(const Operand& x, const Operand& y) {
  return Apply(internal::kFloorDivide, {&x, &y})[0];
}
Value Remainder(const Operand& x, const Operand& y) {
  return Apply(internal::kRemainder, {&x, &y})[0];
}
Value Pow(const Operand& x, const Operand& y) { return Apply(internal::kPow, {&x, &y})[0]; }
Value Negative(const Operand& x) { return Apply(internal::kNegative, {&x})[0]; }
Value Abs(const Operand& x) { return Apply(internal::kAbs, {&x})[0]; }
Value Sign(const Operand& x) { return Apply(internal::kSign, {&x})[0]; }
Value Square(const Operand& x) { return Apply(internal::kSquare, {&x})[0]; }
Value Reciprocal(const Operand& x) { return Apply(internal::kReciprocal, {&x})[0]; }
Value Floor(const Operand& x) { return Apply(internal::kFloor, {&x})[0]; }
Value Ceil(const Operand& x) { return Apply(internal::kCeil, {&x})[0]; }
Value Trunc(const Operand& x) { return Apply(internal::kTrunc, {&x})[0]; }
Value Round(const Operand& x) { return Apply(internal::kRound, {&x})[0]; }

Value Divide(const Operand& x, const Operand& y, const DivideOptions& options) {
  std::vector<internal::Attr> attrs;
  if (options.mode != DivideMode::kTrue) attrs.push_back(ChoiceAttr(internal::kMode, options.mode));
  if (options.dtype) attrs.push_back({"dtype", *options.dtype});
  return Apply(internal::kDivide, {&x, &y}, std::move(attrs))[0];
}

}  // namespace stillgraph
