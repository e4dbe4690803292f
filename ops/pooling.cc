#include "stillgraph/ops/pooling.h"

#include <algorithm>
#include <numeric>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/window_rules.h"

namespace stillgraph {
namespace internal {
namespace {

Expr WindowsOf(Expr x, int axis, const Slide& slide, const Dim& count) {
  prim::View view{Shape(x.rank()), prim::SourceAxes(x.rank()), Shape(x.rank(), 1)};
  std::iota(view.source.begin(), view.source.end(), 0);
  view.source.push_back(axis);
  view.steps[axis] = slide.stride;
  view.steps.push_back(slide.dilation);
  TensorType type = x.type();
  type.shape[axis] = count;
  type.shape.push_back(slide.size);
  return x.Emit(std::move(view), std::move(type));
}

absl::StatusOr<Outputs> LowerWindows(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), -1));
  const Slide slide{*op.size("size"), op.size("stride").value_or(1),
                    op.size("dilation").value_or(1)};
  SG_RETURN_IF_ERROR(RequireValid(op, slide));
  SG_RETURN_IF_ERROR(RequireRoom(op, slide, x.shape()[axis]));
  return WindowsOf(x, axis, slide, slide.CountIn(x.shape()[axis]));
}

// A window's place in the tensor and in the result.
struct PooledAxis : Slide {
  int axis;
  Dim count;
  Dim overhang;         // The most by which the last window runs over the padding.
  int64_t skipped = 0;  // How many taps come before the first that is taken.
};

absl::StatusOr<std::vector<PooledAxis>> PooledAxesOf(Lowering& op) {
  const Expr x = op.input(0);
  const Shape sizes = *op.sizes("size");
  if (sizes.empty() || sizes.size() > x.rank()) {
    return Invalid("size must have an entry for each axis that slides, counted from the last");
  }
  SG_ASSIGN_OR_RETURN(const std::vector<Slide> slides,
                      SlidesOf(op, sizes, /*strides_by_size=*/true));
  std::vector<PooledAxis> pooled;
  for (int axis = x.rank() - static_cast<int>(sizes.size()); const Slide& slide : slides) {
    const Dim length = x.shape()[axis], overhang = op.flag("ceil") ? slide.stride - 1 : 0;
    // A window that is too long by at most a stride has no place, so the result is empty.
    SG_RETURN_IF_ERROR(RequireRoom(op, slide, length + overhang + slide.stride));
    Dim count = slide.CountIn(slide.before + length + slide.after + overhang);
    if (op.flag("ceil")) count = MinOf(count, (slide.before + length + overhang) / slide.stride);
    pooled.push_back({slide, axis++, count, overhang});
  }
  return pooled;
}

// Windows up to this size combine whole slices, which fuses into one region with no short inner
// loop.
constexpr int64_t kMaxUnrolled = 8;

Expr Padded(Expr x, const PooledAxis& along, MapFn combine) {
  const Expr margin = VisitDType(x.dtype(), [&]<class T>() {
    if constexpr (Half<T>)
      return x;
    else
      return combine == MapFn::kAdd ? x.Like(0) : x.Like(Lowest<T>());
  });
  return WithPadding(x, along.axis, along.before, along.after + along.overhang, margin);
}

// Pools one or two neighbouring axes, whose windows are small, one after the other.
Expr PoolSmall(Expr x, absl::Span<const PooledAxis> axes, MapFn combine) {
  const auto decompose = [&](absl::Span<const Expr> in) {
    Expr result = in[0];
    for (const PooledAxis& along : axes) {
      const auto tap = [&, padded = Padded(result, along, combine)](int64_t i) {
        return padded.Slice(along.axis, along.dilation * (along.skipped + i), along.count,
                            along.stride);
      };
      result = tap(0);
      for (int64_t i = 1; i < along.size.size(); ++i) result = Map(combine, {result, tap(i)});
    }
    return result;
  };
  std::vector<Slide> slides;
  Sizes sizes;
  for (const PooledAxis& along : axes) {
    slides.emplace_back(static_cast<const Slide&>(along)).before =
        along.before - along.dilation * along.skipped;
    sizes.push_back(*along.size.size());
  }
  if (!HaveFixedMargins(slides)) return decompose({x});
  prim::Composite pool{combine == MapFn::kAdd ? "sum_pool" : "max_pool",
                       prim::Composite::kAlongAxis,
                       {{"axis", int64_t{axes[0].axis}}, {"size", sizes}}};
  AddSlideAttributes(slides, pool);
  return EmitComposite(std::move(pool), {x}, decompose);
}

Expr PoolAxis(Expr x, const PooledAxis& along, MapFn combine) {
  constexpr int64_t kParts = 4;
  const int64_t size = *along.size.size(), part = size / kParts, rest = size % kParts;
  if (size <= kMaxUnrolled) return PoolSmall(x, {along}, combine);
  if (part <= along.stride.size()) {
    return WindowsOf(Padded(x, along, combine), along.axis, along, along.count)
        .Reduce(combine == MapFn::kAdd ? ReduceFn::kSum : ReduceFn::kMax, AxisSet{1} << x.rank())
        .Cast(x.dtype());
  }
  // Large windows that overlap share their parts, so the cost grows with the logarithm of the size.
  // The parts of a maximum may overlap too, and then leave nothing over.
  const bool sums = combine == MapFn::kAdd;
  PooledAxis parts = along, left_over = along;
  const PooledAxis wholes{{kParts, along.stride, along.dilation * part}, along.axis, along.count};
  parts.size = sums ? part : part + rest;
  parts.stride = 1;
  parts.count = (along.count - 1) * along.stride + wholes.extent();
  const Expr pooled = PoolSmall(PoolAxis(x, parts, combine), {wholes}, combine);
  if (!sums || rest == 0) return pooled;
  left_over.size = rest;
  left_over.skipped = size - rest;
  return pooled + PoolSmall(x, {left_over}, combine);
}

// Both kinds of pooling take one axis at a time, from the first.
Expr PoolAxes(Expr x, absl::Span<const PooledAxis> axes, MapFn combine) {
  const auto is_small = [](const PooledAxis& along) { return along.size.size() <= kMaxUnrolled; };
  for (; !axes.empty(); axes.remove_prefix(1)) {
    if (axes.size() == 2 && std::ranges::all_of(axes, is_small)) return PoolSmall(x, axes, combine);
    x = PoolAxis(x, axes[0], combine);
  }
  return x;
}

absl::StatusOr<Outputs> LowerMaxPool(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const std::vector<PooledAxis> axes, PooledAxesOf(op));
  return PoolAxes(ForCompute(op.input(0)), axes, MapFn::kMaximum).Cast(op.input(0).dtype());
}

// How many elements go into each mean along one axis.
Expr CountsAlong(Lowering& op, PooledAxis along, Expr x) {
  const Dim length = op.input(0).shape()[std::exchange(along.axis, 0)];
  const Expr marks = WithPadding(x.Like(1).BroadcastTo({length}), 0, along.before, along.after,
                                 x.Like(op.flag("count_margins")));
  along.before = along.after = 0;
  return PoolAxis(marks, along, MapFn::kAdd);
}

absl::StatusOr<Outputs> LowerAveragePool(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireFloat(op, 0));
  SG_ASSIGN_OR_RETURN(const std::vector<PooledAxis> axes, PooledAxesOf(op));
  const Expr x = PoolAxes(ForCompute(op.input(0)), axes, MapFn::kAdd);
  Expr counts = x.Like(1);
  for (const PooledAxis& along : axes) {
    // Where every window counts as full, one number serves for them all.
    if (along.overhang == 0 &&
        (op.flag("count_margins") || (along.before == 0 && along.after == 0))) {
      counts = counts * x.Like(*along.size.size());
      continue;
    }
    Shape shape(x.rank() - along.axis, 1);
    shape[0] = along.count;
    counts = counts * CountsAlong(op, along, x).Reshape(shape);
  }
  return (x / counts).Cast(op.input(0).dtype());
}

constexpr AttrDef kSize{"size", AttrKind::kInts, true}, kCeil{"ceil", AttrKind::kBool};

constexpr OpDef kWindows{"Windows",
                         {"x"},
                         {"windows"},
                         {{"size", AttrKind::kSize, true},
                          kAxisAttr,
                          {"stride", AttrKind::kInt},
                          {"dilation", AttrKind::kInt}},
                         LowerWindows,
                         "The windows of `size` along `axis` (-1), `stride` (1) apart, each along "
                         "a new last axis. Nothing is copied"};
constexpr OpDef kMaxPool{"MaxPool",
                         {"x"},
                         {"result"},
                         {kSize, kStrideAttr, kDilationAttr, kBeforeAttr, kAfterAttr, kCeil},
                         LowerMaxPool,
                         "The largest in each window of `size` on the last axes, `stride` (the "
                         "size) apart. NaN propagates"};
constexpr OpDef kAveragePool{
    "AveragePool",
    {"x"},
    {"result"},
    {kSize,
     kStrideAttr,
     kDilationAttr,
     kBeforeAttr,
     kAfterAttr,
     kCeil,
     {"count_margins", AttrKind::kBool}},
    LowerAveragePool,
    "Likewise the mean, for floats. With `count_margins`, those count as zeros"};

constexpr const OpDef* kOps[] = {&kWindows, &kMaxPool, &kAveragePool};

Value Pool(const OpDef& op, const Operand& x, const std::vector<int64_t>& size,
           const PoolOptions& options) {
  std::vector<Attr> attrs =
      SlideAttrs(options.stride, options.dilation, options.before, options.after);
  attrs.insert(attrs.begin(), {"size", size});
  return Apply(op, {&x},
               Flags({{"ceil", options.ceil}, {"count_margins", options.count_margins}},
                     std::move(attrs)))[0];
}

}  // namespace

OpRegistry PoolingOps() { return kOps; }

}  // namespace internal

Value Windows(const Operand& x, const Dim& size, const WindowsOptions& options) {
  return Apply(internal::kWindows, {&x},
               {internal::SizeAttr("size", size),
                {"axis", options.axis},
                {"stride", options.stride},
                {"dilation", options.dilation}})[0];
}

Value MaxPool(const Operand& x, const std::vector<int64_t>& size, const PoolOptions& options) {
  return internal::Pool(internal::kMaxPool, x, size, options);
}

Value AveragePool(const Operand& x, const std::vector<int64_t>& size, const PoolOptions& options) {
  return internal::Pool(internal::kAveragePool, x, size, options);
}

}  // namespace stillgraph
