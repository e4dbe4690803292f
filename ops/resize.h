// Sampling a tensor between its elements.
#pragma once

#include <cstdint>
#include <optional>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

enum class Filter { kLinear, kCubic, kNearest };

struct ResizeOptions {
  Filter filter = Filter::kLinear;
  // The first and last elements of the two sizes coincide, and not their outer edges.
  bool align_corners = false;
  // In shrinking, the filter is widened to take in every element.
  bool antialias = false;
};

// To another size on any of the axes. The result keeps the dtype; integers are rounded.
Value Resize(const Operand& x, const Shape& shape, const ResizeOptions& options = {});

struct InterpolateOptions {
  int64_t axis = -1;
  Filter filter = Filter::kLinear;
  // Of the cubic filter, one element from its centre.
  double slope = -0.75;
  // What lies beyond the axis gets no weight. By default it repeats the element at the edge.
  bool skip_outside = false;
  // Of rank 0: widens the filter by a factor from 1 to `widest`.
  Operand width = std::nullopt;
  Dim widest = 1;
};

// The floats of `x` at real `positions` on one axis, which have rank 1 and any float dtype. Element
// i lies at position i.
Value Interpolate(const Operand& x, const Operand& positions,
                  const InterpolateOptions& options = {});

}  // namespace stillgraph
