#include "stillgraph/ops/cast.h"

#include "stillgraph/engine/graph/apply.h"
#include "stillgraph/ops/operands.h"
#include "stillgraph/ops/registry.h"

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

constexpr AttrDef kRounding{"rounding", AttrKind::kString, false, {"trunc", "nearest_even"}};
constexpr OpDef kCast{
    "Cast",     {"x"},
    {"result"}, {{"dtype", AttrKind::kDType, true}, kRounding, {"saturate", AttrKind::kBool}},
    LowerCast,  "x [as another dtype](op-rules.md#cast)"};

constexpr const OpDef* kOps[] = {&kCast};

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

}  // namespace stillgraph
