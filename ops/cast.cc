#include "stillgraph/ops/cast.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

absl::StatusOr<Outputs> LowerCast(Lowering& op) {
  const Expr x = op.input(0);
  const DType to = *op.attr<DType>("dtype");
  if (IsFloat(x.dtype()) && IsInteger(to) &&
      op.choice<Rounding>("rounding") == Rounding::kNearestEven) {
    return Map(MapFn::kRoundEven, {ForCompute(x)}).Cast(to);
  }
  return op.flag("saturate") ? CastClampingIntegers(x, to) : x.Cast(to);
}

absl::StatusOr<Outputs> LowerBitCast(Lowering& op) {
  const Expr x = op.input(0);
  const DType to = *op.attr<DType>("dtype");
  if (ByteSize(to) != ByteSize(x.dtype())) return Invalid(to, " does not have the width of x");
  if (to == DType::kBool && x.dtype() != to) {
    return Invalid("most bytes are not a bool; convert with Cast");
  }
  if (to == x.dtype() || (!IsFloat(to) && !IsFloat(x.dtype()))) return x.Cast(to);
  return x.Emit(prim::Map{MapFn::kBitCast}, {to, x.shape()});
}

constexpr AttrDef kRounding{"rounding", AttrKind::kString, false, {"trunc", "nearest_even"}};
constexpr OpDef kCast{
    "Cast",     {"x"},
    {"result"}, {{"dtype", AttrKind::kDType, true}, kRounding, {"saturate", AttrKind::kBool}},
    LowerCast,  "x [as another dtype](op-rules.md#cast)"};

constexpr OpDef kBitCast{
    "BitCast",    {"x"},
    {"result"},   {{"dtype", AttrKind::kDType, true}},
    LowerBitCast, "The bits of x, read as another `dtype` of the same width, but not as bool"};

constexpr const OpDef* kOps[] = {&kCast, &kBitCast};

}  // namespace

OpRegistry CastOps() { return kOps; }

}  // namespace internal

Value Cast(const Operand& x, DType dtype, const CastOptions& options) {
  std::vector<internal::Attr> attrs = {{"dtype", dtype}};
  if (options.rounding != Rounding::kTrunc) {
    attrs.push_back(ChoiceAttr(internal::kRounding, options.rounding));
  }
  if (options.saturate) attrs.push_back({"saturate", true});
  return internal::Apply(internal::kCast, {&x}, std::move(attrs))[0];
}

Value BitCast(const Operand& x, DType dtype) {
  return internal::Apply(internal::kBitCast, {&x}, {{"dtype", dtype}})[0];
}

}  // namespace stillgraph
