#include "stillgraph/ops/logic.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

enum class Takes : uint8_t { kBools, kIntegers, kBoth };

absl::Status RequireDType(DType dtype, Takes takes) {
  if (takes == Takes::kBools && dtype != DType::kBool) {
    return Invalid("takes bools; make them with a comparison or Cast");
  }
  if (takes == Takes::kIntegers && !IsInteger(dtype)) return Invalid("takes integers");
  return IsFloat(dtype) ? Invalid("takes integers or bools") : absl::OkStatus();
}

template <MapFn kFn, Takes kTakes>
absl::StatusOr<Outputs> LowerLogic(Lowering& op) {
  // This comes first, or a mismatch would advise a dtype that the op does not take.
  for (const int i : {0, 1}) {
    if (!op.scalar(i)) SG_RETURN_IF_ERROR(RequireDType(op.input(i).dtype(), kTakes));
  }
  SG_ASSIGN_OR_RETURN(const DType dtype, CommonDType(op, 0, 1));
  SG_RETURN_IF_ERROR(RequireDType(dtype, kTakes));
  SG_RETURN_IF_ERROR(op.RequireBroadcast());
  return MapInputs(op, kFn, dtype);
}

template <Takes kTakes>
absl::StatusOr<Outputs> LowerNot(Lowering& op) {
  const Expr x = op.input(0);
  SG_RETURN_IF_ERROR(RequireDType(x.dtype(), kTakes));
  return x ^ x.Like(-1);
}

constexpr OpDef kLogicalAnd =
    BinaryOp("LogicalAnd", LowerLogic<MapFn::kAnd, Takes::kBools>, "For bools");
constexpr OpDef kLogicalOr =
    BinaryOp("LogicalOr", LowerLogic<MapFn::kOr, Takes::kBools>, "For bools");
constexpr OpDef kLogicalXor =
    BinaryOp("LogicalXor", LowerLogic<MapFn::kXor, Takes::kBools>, "For bools");
constexpr OpDef kLogicalNot = UnaryOp("LogicalNot", LowerNot<Takes::kBools>, "For bools");
constexpr OpDef kBitwiseAnd = BinaryOp("BitwiseAnd", LowerLogic<MapFn::kAnd, Takes::kBoth>,
                                       "`x & y`, for integers and bools");
constexpr OpDef kBitwiseOr =
    BinaryOp("BitwiseOr", LowerLogic<MapFn::kOr, Takes::kBoth>, "`x | y`, for integers and bools");
constexpr OpDef kBitwiseXor = BinaryOp("BitwiseXor", LowerLogic<MapFn::kXor, Takes::kBoth>,
                                       "`x ^ y`, for integers and bools");
constexpr OpDef kBitwiseInvert =
    UnaryOp("BitwiseInvert", LowerNot<Takes::kBoth>, "`~x`, for integers and bools");
constexpr OpDef kBitwiseLeftShift =
    BinaryOp("BitwiseLeftShift", LowerLogic<MapFn::kShiftLeft, Takes::kIntegers>,
             "A count that is negative, or the width or more, gives 0");
constexpr OpDef kBitwiseRightShift =
    BinaryOp("BitwiseRightShift", LowerLogic<MapFn::kShiftRight, Takes::kIntegers>,
             "Keeps the sign. A count that is negative, or the width or more, gives 0 or -1");

constexpr const OpDef* kOps[] = {
    &kLogicalAnd, &kLogicalOr,  &kLogicalXor,    &kLogicalNot,       &kBitwiseAnd,
    &kBitwiseOr,  &kBitwiseXor, &kBitwiseInvert, &kBitwiseLeftShift, &kBitwiseRightShift};

}  // namespace

OpRegistry LogicOps() { return kOps; }

}  // namespace internal

using internal::Apply;

Value LogicalAnd(const Operand& x, const Operand& y) {
  return Apply(internal::kLogicalAnd, {&x, &y})[0];
}
Value LogicalOr(const Operand& x, const Operand& y) {
  return Apply(internal::kLogicalOr, {&x, &y})[0];
}
Value LogicalXor(const Operand& x, const Operand& y) {
  return Apply(internal::kLogicalXor, {&x, &y})[0];
}
Value LogicalNot(const Operand& x) { return Apply(internal::kLogicalNot, {&x})[0]; }
Value BitwiseAnd(const Operand& x, const Operand& y) {
  return Apply(internal::kBitwiseAnd, {&x, &y})[0];
}
Value BitwiseOr(const Operand& x, const Operand& y) {
  return Apply(internal::kBitwiseOr, {&x, &y})[0];
}
Value BitwiseXor(const Operand& x, const Operand& y) {
  return Apply(internal::kBitwiseXor, {&x, &y})[0];
}
Value BitwiseInvert(const Operand& x) { return Apply(internal::kBitwiseInvert, {&x})[0]; }
Value BitwiseLeftShift(const Operand& x, const Operand& y) {
  return Apply(internal::kBitwiseLeftShift, {&x, &y})[0];
}
Value BitwiseRightShift(const Operand& x, const Operand& y) {
  return Apply(internal::kBitwiseRightShift, {&x, &y})[0];
}

}  // namespace stillgraph
