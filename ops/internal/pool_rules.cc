#include "stillgraph/ops/internal/pool_rules.h"

#include <algorithm>
#include <numeric>

#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::internal {
namespace {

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
  if (axes[0].fuses || !HaveFixedMargins(slides)) return decompose({x});
  prim::Composite pool{combine == MapFn::kAdd ? "sum_pool" : "max_pool",
                       prim::Composite::kAlongAxis,
                       {{"axis", int64_t{axes[0].axis}}, {"size", sizes}}};
  AddSlideAttributes(slides, pool);
  return EmitComposite(std::move(pool), {x}, decompose);
}

// Into how many parts a large window is cut: the number that needs the fewest taps, or four while
// the parts are themselves large.
int64_t PartCount(int64_t size) {
  const auto taps = [&](int64_t count) {
    return size / count > kMaxUnrolled ? INT64_MAX : count + size / count + size % count;
  };
  return std::ranges::min({4, 3, 5, 6}, {}, taps);
}

}  // namespace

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

Expr PoolAxis(Expr x, const PooledAxis& along, MapFn combine) {
  const int64_t size = *along.size.size();
  if (size <= kMaxUnrolled) return PoolSmall(x, {along}, combine);
  const int64_t count = PartCount(size), part = size / count, rest = size % count;
  if (part <= along.stride.size()) {
    return WindowsOf(Padded(x, along, combine), along.axis, along, along.count)
        .Reduce(combine == MapFn::kAdd ? ReduceFn::kSum : ReduceFn::kMax, AxisSet{1} << x.rank())
        .Cast(x.dtype());
  }
  // Large windows that overlap share their parts, so the cost grows with the logarithm of the size.
  // The parts of a maximum may overlap too, and then leave nothing over.
  const bool sums = combine == MapFn::kAdd;
  PooledAxis parts = along, left_over = along;
  PooledAxis wholes{{count, along.stride, along.dilation * part}, along.axis, along.count};
  wholes.fuses = along.fuses;
  parts.size = sums ? part : part + rest;
  parts.stride = 1;
  parts.count = (along.count - 1) * along.stride + wholes.extent();
  const Expr pooled = PoolSmall(PoolAxis(x, parts, combine), {wholes}, combine);
  if (!sums || rest == 0) return pooled;
  left_over.size = rest;
  left_over.skipped = size - rest;
  return pooled + PoolSmall(x, {left_over}, combine);
}

Expr PoolAxes(Expr x, absl::Span<const PooledAxis> axes, MapFn combine) {
  const auto is_small = [](const PooledAxis& along) { return along.size.size() <= kMaxUnrolled; };
  for (; !axes.empty(); axes.remove_prefix(1)) {
    if (axes.size() == 2 && std::ranges::all_of(axes, is_small)) return PoolSmall(x, axes, combine);
    x = PoolAxis(x, axes[0], combine);
  }
  return x;
}

}  // namespace stillgraph::internal
