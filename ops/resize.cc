#include "stillgraph/ops/resize.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/filter_weights.h"
#include "stillgraph/ops/internal/image_rules.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/window_rules.h"

namespace stillgraph {
namespace internal {
namespace {

// The positions and the width have one dtype.
struct Sampling {
  Filter filter;
  double slope;
  bool skip_outside;
  Expr positions, width;
  Dim widest;
  bool widens = false;  // Whether the width may be above 1.
  bool fixed_point = false;
};

// For whole positions. A gather itself clamps those that are too high.
Expr IndicesOf(Expr positions) {
  return Map(MapFn::kMaximum, {positions, positions.Like(0)}).Cast(DType::kI64);
}

// Pillow resizes bytes in fixed point, with this many bits after the point in a weight.
constexpr int kFractionBits = 22;

Expr InFixedPoint(Expr weights) {
  const Expr half = Map(MapFn::kCopySign, {weights.Like(0.5), weights});
  return (weights * weights.Like(1 << kFractionBits) + half).Cast(DType::kI32);
}

Expr NearestByte(Expr fixed) {
  const Expr whole = Map(MapFn::kShiftRight,
                         {fixed + fixed.Like(1 << (kFractionBits - 1)), fixed.Like(kFractionBits)});
  return Map(MapFn::kMinimum, {Map(MapFn::kMaximum, {whole, whole.Like(0)}), whole.Like(255)})
      .Cast(DType::kU8);
}

// The elements that each sample blends, and their weights. Both are [taps, count].
struct Taps {
  Expr indices, weights;
};

Taps TapsOf(Expr x, int axis, const Sampling& how) {
  const Expr positions = how.positions;
  const Dim reach = how.widest * (how.filter == Filter::kCubic ? 2 : 1);
  const Dim taps = reach * 2;
  const Expr offsets =
      x.emitter->Iota(taps).Cast(positions.dtype()) - NumberLike(positions, reach - 1);
  const Expr places = offsets.Reshape({taps, 1}) + Map(MapFn::kFloor, {positions});
  Expr weights = WeightAt((places - positions) / how.width, how.filter, how.slope);
  if (how.skip_outside) {
    const Expr within = (places.Like(0) <= places) & (places < NumberLike(places, x.shape()[axis]));
    weights = Select(within, weights, weights.Like(0));
  }
  const Expr total = weights.Reduce(ReduceFn::kSum, 1).Cast(weights.dtype());
  weights = weights / Select(total == total.Like(0), total.Like(1), total);
  if (how.fixed_point) return {IndicesOf(places), InFixedPoint(weights)};
  return {IndicesOf(places), weights.Cast(ComputeDType(QuotientDType(x.dtype())))};
}

Expr Blend(Expr x, int axis, const Taps& taps, const Sampling& how) {
  // The taps of a filter that widens go by the sizes, and floats must round alike whether those are
  // fixed or not.
  return TakeWeighted(x, taps.indices.MoveAxis(0, 1), taps.weights.MoveAxis(0, 1), axis,
                      /*unrolls=*/!how.widens);
}

// Blends in floats, or with `fixed_point` in bytes.
Expr Sample(Expr x, int axis, const Sampling& how) {
  if (how.filter == Filter::kNearest)
    return Take(x, IndicesOf(Map(MapFn::kFloor, {how.positions + how.positions.Like(0.5)})), axis);
  const Taps taps = TapsOf(x, axis, how);
  if (!how.fixed_point) return Blend(x, axis, taps, how);
  Shape shape = taps.weights.shape();
  shape.resize(1 + x.rank() - axis, 1);
  const Expr products = Take(x, taps.indices, axis).Cast(DType::kI32) * taps.weights.Reshape(shape);
  return NearestByte(products.Reduce(ReduceFn::kSum, AxisSet{1} << axis));
}

// Blends along an axis and then along the next. Pixels that are narrow integers are rounded again.
Expr SampleTwoAxes(Expr x, int axis, const Sampling& down, const Sampling& across) {
  const Taps rows = TapsOf(x, axis, down), columns = TapsOf(x, axis + 1, across);
  if (x.dtype() != DType::kU8 && x.dtype() != DType::kU16) x = x.Cast(rows.weights.dtype());
  const auto decompose = [&](absl::Span<const Expr> in) {
    const Expr lines = Blend(in[0], axis, {in[1], in[2]}, down);
    return AsPixels(Blend(lines, axis + 1, {in[3], in[4]}, across), x.dtype());
  };
  return EmitComposite({"resize", prim::Composite::kAlongAxis, {{"axis", int64_t{axis}}}},
                       {x, rows.indices, rows.weights, columns.indices, columns.weights},
                       decompose);
}

absl::Status RequireSomething(Lowering& op, const Dim& from, const Dim& to) {
  return op.Require(MinOf(to, 1), Guard::kAtMost, from, "an empty axis cannot be sampled");
}

absl::StatusOr<Outputs> LowerInterpolate(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireNumeric(op.input(0).dtype()));
  SG_RETURN_IF_ERROR(RequireFloat(op, 1));
  const Expr x = op.input(0), positions = ForCompute(op.input(1));
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), -1));
  if (positions.rank() != 1) return Invalid("positions must have rank 1");
  SG_RETURN_IF_ERROR(RequireSomething(op, x.shape()[axis], positions.shape()[0]));
  Sampling how{op.choice<Filter>("filter"), op.number("slope").value_or(InterpolateOptions().slope),
               op.flag("skip_outside"),     positions,
               positions.Like(1),           op.size("widest").value_or(1)};
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, how.widest, "widest must be at least 1"));
  if (op.has_input(2)) {
    if (op.input(2).rank() != 0) return Invalid("width must have rank 0");
    how.widens = true;
    how.width = op.input(2).Cast(positions.dtype());
    const Expr fits =
        (positions.Like(1) <= how.width) & (how.width <= NumberLike(positions, how.widest));
    SG_RETURN_IF_ERROR(op.Check(fits ^ fits.Like(true), {}, [](int64_t, absl::Span<const Tensor>) {
      return "width must be from 1 to widest";
    }));
  }
  return Sample(ForCompute(x), axis, how).Cast(QuotientDType(x.dtype()));
}

bool IsInFixedPoint(Lowering& op) {
  return op.flag("antialias") && op.input(0).dtype() == DType::kU8;
}

Sampling ResizeSampling(Lowering& op, const Dim& from, const Dim& to) {
  const Expr steps = op.Iota(to).Cast(DType::kF64), one = steps.Like(1), half = steps.Like(0.5);
  const bool corners = op.flag("align_corners"), antialias = op.flag("antialias");
  const Dim span = corners ? from - 1 : from, parts = corners ? to - 1 : to;
  const Dim divisor = AtLeastOne(parts);
  const Expr positions =
      corners ? steps * NumberLike(one, span) / NumberLike(one, divisor)
              : (steps + half) * NumberLike(one, span) / NumberLike(one, divisor) - half;
  // The slopes are those of Pillow with antialiasing, and of OpenCV without.
  Sampling how{
      op.choice<Filter>("filter"), antialias ? -0.5 : kUsualSlope, antialias, positions, one, 1};
  if (antialias) {
    how.widens = true;
    how.fixed_point = IsInFixedPoint(op);
    how.width = Map(MapFn::kMaximum, {NumberLike(one, span) / NumberLike(one, divisor), one});
    how.widest = AtLeastOne((span + divisor - 1) / divisor);
  }
  return how;
}

absl::StatusOr<Outputs> LowerResize(Lowering& op) {
  Expr x = op.input(0);
  const DType dtype = x.dtype();
  const Shape shape = *op.sizes("shape");
  if (shape.size() != x.rank()) return Invalid("shape must have a size for each axis");
  SG_RETURN_IF_ERROR(CheckType({dtype, shape}));
  const bool blends = op.choice<Filter>("filter") != Filter::kNearest;
  if (!blends && op.flag("antialias")) return Invalid("antialias does not go with \"nearest\"");
  if (blends) SG_RETURN_IF_ERROR(RequireNumeric(dtype));
  std::vector<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] == shape[axis]) continue;
    SG_RETURN_IF_ERROR(RequireSomething(op, x.shape()[axis], shape[axis]));
    axes.push_back(axis);
  }
  const bool in_floats = blends && !IsInFixedPoint(op);
  if (!in_floats) std::ranges::reverse(axes);
  const auto along = [&](int axis) { return ResizeSampling(op, x.shape()[axis], shape[axis]); };
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i];
    if (in_floats && i + 2 == axes.size() && axes[i + 1] == axis + 1)
      return AsPixels(SampleTwoAxes(x, axis, along(axis), along(axis + 1)), dtype);
    x = Sample(x, axis, along(axis));
  }
  return AsPixels(x, dtype);
}

constexpr OpDef kResize{"Resize",
                        {"x"},
                        {"result"},
                        {{"shape", AttrKind::kDims, true},
                         kFilterAttr,
                         {"align_corners", AttrKind::kBool},
                         {"antialias", AttrKind::kBool}},
                        LowerResize,
                        "x at another size on any of its axes. Integers are rounded"};
constexpr OpDef kInterpolate{
    "Interpolate",
    {"x", "positions", "width"},
    {"result"},
    {kAxisAttr,
     kFilterAttr,
     {"slope", AttrKind::kFloat},
     {"skip_outside", AttrKind::kBool},
     {"widest", AttrKind::kSize}},
    LowerInterpolate,
    "x at real positions on `axis` (-1). Integers give floats, as in a division",
    1};

constexpr const OpDef* kOps[] = {&kResize, &kInterpolate};

}  // namespace

OpRegistry ResizeOps() { return kOps; }

}  // namespace internal

using internal::Flags;

Value Resize(const Operand& x, const Shape& shape, const ResizeOptions& options) {
  return Apply(internal::kResize, {&x},
               Flags({{"align_corners", options.align_corners}, {"antialias", options.antialias}},
                     {internal::SizesAttr("shape", shape),
                      ChoiceAttr(internal::kFilterAttr, options.filter)}))[0];
}

Value Interpolate(const Operand& x, const Operand& positions, const InterpolateOptions& options) {
  std::vector<internal::Attr> attrs =
      Flags({{"skip_outside", options.skip_outside}},
            {{"axis", options.axis}, ChoiceAttr(internal::kFilterAttr, options.filter)});
  if (options.filter == Filter::kCubic) attrs.push_back({"slope", options.slope});
  if (options.widest != 1) attrs.push_back(internal::SizeAttr("widest", options.widest));
  return Apply(internal::kInterpolate, {&x, &positions, &options.width}, std::move(attrs))[0];
}

}  // namespace stillgraph
