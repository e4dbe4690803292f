// The weights with which resizing and warping blend their samples.
#pragma once

#include "stillgraph/engine/graph/internal/op_def.h"
#include "stillgraph/ops/resize.h"

namespace stillgraph::internal {

// The slope of OpenCV's cubic filter.
inline constexpr double kUsualSlope = -0.75;

// For a linear or a cubic filter.
inline Expr WeightAt(Expr distance, Filter filter, double cubic_slope) {
  const Expr d = Map(MapFn::kAbs, {distance}), one = d.Like(1), zero = d.Like(0);
  if (filter == Filter::kLinear) return Map(MapFn::kMaximum, {one - d, zero});
  // Keys's cubic, factored so that it is exactly 0 at 1 and at 2.
  const Expr slope = d.Like(cubic_slope), two = d.Like(2);
  const Expr near = (d - one) * (((slope + two) * d - one) * d - one);
  const Expr far = slope * (d - one) * (d - two) * (d - two);
  return Select(two <= d, zero, Select(one <= d, far, near));
}

inline constexpr AttrDef kFilterAttr{
    "filter", AttrKind::kString, false, {"linear", "cubic", "nearest"}};

}  // namespace stillgraph::internal
