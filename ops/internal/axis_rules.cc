#include "stillgraph/ops/internal/axis_rules.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/ops/internal/operands.h"

namespace stillgraph::internal {
namespace {

using enum DType;

// M2 from exact sums of the values and of their squares, which share one pass. The sums are first
// recentred on the integer nearest the mean, so that the one subtraction of floats loses at most a
// bit.
Expr M2OfNarrowIntegers(Expr x, AxisSet axes) {
  const Expr wide = x.Cast(ByteSize(x.dtype()) == 1 ? kU16 : kU32);  // Any square fits.
  const Expr count = x.emitter->FromDims({ReducedCount(x, axes)}, {});
  const Expr sum = x.Reduce(ReduceFn::kSum, axes).Cast(kI64);
  const Expr squares = (wide * wide).Reduce(ReduceFn::kSum, axes).Cast(kI64);
  const Expr centre = Map(MapFn::kFloorDivide, {sum + count / count.Like(2), count});
  const Expr rest = sum - centre * count;
  const Expr about_centre = (squares - centre * (sum + rest)).Cast(kU64).Cast(kF64);
  return about_centre - rest.Cast(kF64) * rest.Cast(kF64) / count.Cast(kF64);
}

}  // namespace

absl::StatusOr<int> AxisOf(int64_t given, int rank) {
  if (given < -rank || given >= rank) {
    return Invalid("axis ", given, " is out of range for rank ", rank);
  }
  return static_cast<int>(FromStart(given, rank));
}

absl::StatusOr<AxisSet> AxesOf(absl::Span<const int64_t> given, int rank) {
  if (rank > kMaxRank) return Invalid("the result has more than ", kMaxRank, " axes");
  AxisSet axes = 0;
  for (const int64_t entry : given) {
    SG_ASSIGN_OR_RETURN(const int axis, AxisOf(entry, rank));
    if (Contains(axes, axis)) return Invalid("axis ", axis, " is listed twice");
    axes |= AxisSet{1} << axis;
  }
  return axes;
}

absl::StatusOr<int> AxisAttr(const Lowering& op, int rank, int64_t usual) {
  return AxisOf(op.attr<int64_t>("axis").value_or(usual), rank);
}

Dim ReducedCount(Expr x, AxisSet axes) {
  Dim count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (Contains(axes, axis)) count = count * x.shape()[axis];
  }
  return count;
}

Expr KeepDims(Expr reduced, Expr x, AxisSet axes) {
  Shape shape = x.shape();
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (Contains(axes, axis)) shape[axis] = 1;
  }
  return reduced.Reshape(shape);
}

absl::StatusOr<Expr> AlongChannels(Lowering& op, Expr values, Expr x, std::string_view name) {
  if (values.rank() == 0) return values;
  const std::string rule = absl::StrCat(name, " must have one element for each channel");
  if (values.rank() != 1) return Invalid(rule);
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape()[1];
  SG_RETURN_IF_ERROR(op.Require(values.shape()[0], Guard::kEqual, shape[0], rule));
  return values.Reshape(shape);
}

Expr MeanOf(Expr x, AxisSet axes) {
  // A sum of 64-bit integers could wrap.
  const Expr terms = ByteSize(x.dtype()) == 8 ? x.Cast(kF64) : ForCompute(x);
  return terms.Reduce(ReduceFn::kSum, axes).Cast(kF64) /
         x.emitter->FromDims({ReducedCount(x, axes)}, {}).Cast(kF64);
}

Expr M2Of(Expr x, AxisSet axes) {
  if (ComputeDType(x.dtype()) == kF32) return ForCompute(x).Reduce(ReduceFn::kM2, axes);
  if (ByteSize(x.dtype()) <= 2) return M2OfNarrowIntegers(x, axes);
  const Expr distance = x.Cast(kF64) - KeepDims(MeanOf(x, axes), x, axes);
  const Expr squares = (distance * distance).Reduce(ReduceFn::kSum, axes);
  // The distances fail to cancel by as much as the mean was rounded, and this corrects for that.
  const Expr excess = distance.Reduce(ReduceFn::kSum, axes) * MeanOf(distance, axes);
  return Select((excess <= squares) & Map(MapFn::kIsFinite, {squares}), squares - excess, squares);
}

}  // namespace stillgraph::internal
