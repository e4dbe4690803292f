#include "stillgraph/ops/pooling.h"

#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/pool_rules.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

absl::StatusOr<Outputs> LowerWindows(Lowering& op) {
  const Expr x = op.input(0);
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, x.rank(), -1));
  const Slide slide{*op.size("size"), op.size("stride").value_or(1),
                    op.size("dilation").value_or(1)};
  SG_RETURN_IF_ERROR(RequireValid(op, slide));
  SG_RETURN_IF_ERROR(RequireRoom(op, slide, x.shape()[axis]));
  return WindowsOf(x, axis, slide, slide.CountIn(x.shape()[axis]));
}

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
  // A large window takes several passes. Along long rows, maps are as fast as the kernel, and they
  // can hand their results on in the cache.
  constexpr int64_t kMinLength = 256;
  for (PooledAxis& along : pooled) {
    along.fuses = along.size.size() > kMaxUnrolled && along.stride == 1 &&
                  x.shape().back().size().value_or(kMinLength) >= kMinLength;
  }
  return pooled;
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
