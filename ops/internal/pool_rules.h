// Sums and extremes of sliding windows, for the pools and the image filters.
#pragma once

#include <cstdint>

#include "stillgraph/ops/internal/window_rules.h"

namespace stillgraph::internal {

// Windows up to this size combine whole slices, which fuses into one region with no short inner
// loop.
inline constexpr int64_t kMaxUnrolled = 8;

// `count` windows, each along a new last axis.
Expr WindowsOf(Expr x, int axis, const Slide& slide, const Dim& count);

// A window's place in the tensor and in the result.
struct PooledAxis : Slide {
  int axis;
  Dim count;
  Dim overhang;         // The most by which the last window runs over the padding.
  int64_t skipped = 0;  // How many taps come before the first that is taken.
  bool fuses = false;  // Whether it must be maps, which can join a chain of filters, and no kernel.
};

// `combine` is kAdd, kMaximum or, for windows that fuse and have no padding or stride, kMinimum.
Expr PoolAxis(Expr x, const PooledAxis& along, MapFn combine);
// Takes one axis at a time, from the first.
Expr PoolAxes(Expr x, absl::Span<const PooledAxis> axes, MapFn combine);

}  // namespace stillgraph::internal
