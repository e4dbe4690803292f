#include "stillgraph/ops/reduction.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/graph/apply.h"
#include "stillgraph/ops/operands.h"
#include "stillgraph/ops/registry.h"

namespace stillgraph {
namespace internal {
namespace {

absl::StatusOr<AxisSet> ReducedAxes(Lowering& op) {
  const int rank = op.input(0).rank();
  auto listed = op.attr<std::vector<int64_t>>("axes");
  if (const auto only = op.attr<int64_t>("axis")) listed = {*only};
  if (!listed) return AllAxes(rank);
  AxisSet axes = 0;
  for (const int64_t given : *listed) {
    if (given < -rank || given >= rank) {
      return Invalid("axis ", given, " is out of range for rank ", rank);
    }
    const int axis = static_cast<int>(given < 0 ? given + rank : given);
    if (Contains(axes, axis)) return Invalid("axis ", axis, " is listed twice");
    axes |= AxisSet{1} << axis;
  }
  return axes;
}

Dim ReducedCount(Expr x, AxisSet axes) {
  Dim count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (Contains(axes, axis)) count = count * x.shape()[axis];
  }
  return count;
}

Expr Finish(Lowering& op, Expr reduced, AxisSet axes) {
  if (!op.flag("keepdims")) return reduced;
  Shape shape = op.input(0).shape();
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (Contains(axes, axis)) shape[axis] = 1;
  }
  return reduced.Reshape(shape);
}

template <ReduceFn kFn>
absl::StatusOr<Outputs> LowerReduce(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const AxisSet axes, ReducedAxes(op));
  const Expr reduced = ForCompute(x).Reduce(kFn, axes);
  return Finish(op, IsFloat(x.dtype()) ? reduced.Cast(x.dtype()) : reduced, axes);
}

absl::StatusOr<Outputs> LowerMean(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const AxisSet axes, ReducedAxes(op));
  // A sum of 64-bit integers could wrap.
  const Expr terms = ByteSize(x.dtype()) == 8 ? x.Cast(DType::kF64) : ForCompute(x);
  const Expr mean = terms.Reduce(ReduceFn::kSum, axes).Cast(DType::kF64) /
                    op.FromDims({ReducedCount(x, axes)}, {}).Cast(DType::kF64);
  return Finish(op, IsFloat(x.dtype()) ? mean.Cast(x.dtype()) : mean, axes);
}

template <ReduceFn kFn>
absl::StatusOr<Outputs> LowerArgReduce(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const AxisSet axes, ReducedAxes(op));
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, ReducedCount(x, axes),
                                "there is no position among no elements"));
  return Finish(op, ForCompute(x).Reduce(kFn, axes), axes);
}

constexpr AttrDef kAxes{"axes", AttrKind::kInts};
constexpr AttrDef kAxis{"axis", AttrKind::kInt};
constexpr AttrDef kKeepdims{"keepdims", AttrKind::kBool};

constexpr OpDef kSum{"Sum", {"x"}, {"sum"}, {kAxes, kKeepdims}, LowerReduce<ReduceFn::kSum>};
constexpr OpDef kMean{"Mean", {"x"}, {"mean"}, {kAxes, kKeepdims}, LowerMean};
constexpr OpDef kMin{"Min", {"x"}, {"min"}, {kAxes, kKeepdims}, LowerReduce<ReduceFn::kMin>};
constexpr OpDef kMax{"Max", {"x"}, {"max"}, {kAxes, kKeepdims}, LowerReduce<ReduceFn::kMax>};
constexpr OpDef kArgMin{
    "ArgMin", {"x"}, {"position"}, {kAxis, kKeepdims}, LowerArgReduce<ReduceFn::kArgMin>};
constexpr OpDef kArgMax{
    "ArgMax", {"x"}, {"position"}, {kAxis, kKeepdims}, LowerArgReduce<ReduceFn::kArgMax>};

constexpr const OpDef* kOps[] = {&kSum, &kMean, &kMin, &kMax, &kArgMin, &kArgMax};

Value Reduce(const OpDef& op, const Operand& x, const ReduceOptions& options) {
  std::vector<Attr> attrs;
  if (options.axes.list()) attrs.push_back({"axes", *options.axes.list()});
  if (options.keepdims) attrs.push_back({"keepdims", true});
  return Apply(op, {&x}, std::move(attrs))[0];
}

Value Reduce(const OpDef& op, const Operand& x, const ArgReduceOptions& options) {
  std::vector<Attr> attrs;
  if (options.axis) attrs.push_back({"axis", *options.axis});
  if (options.keepdims) attrs.push_back({"keepdims", true});
  return Apply(op, {&x}, std::move(attrs))[0];
}

}  // namespace

OpRegistry ReductionOps() { return kOps; }

}  // namespace internal

using internal::Reduce;

Value Sum(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kSum, x, options);
}

Value Mean(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kMean, x, options);
}

Value Min(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kMin, x, options);
}

Value Max(const Operand& x, const ReduceOptions& options) {
  return Reduce(internal::kMax, x, options);
}

Value ArgMin(const Operand& x, const ArgReduceOptions& options) {
  return Reduce(internal::kArgMin, x, options);
}

Value ArgMax(const Operand& x, const ArgReduceOptions& options) {
  return Reduce(internal::kArgMax, x, options);
}

}  // namespace stillgraph
