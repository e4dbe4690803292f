// What the ops with sliding windows share.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/lowering.h"
#include "stillgraph/ops/pieces.h"

namespace stillgraph::internal {

inline constexpr AttrDef kStrideAttr{"stride", AttrKind::kInts};
inline constexpr AttrDef kDilationAttr{"dilation", AttrKind::kInts};
inline constexpr AttrDef kBeforeAttr{"before", AttrKind::kDims};
inline constexpr AttrDef kAfterAttr{"after", AttrKind::kDims};

// How a window moves along one axis.
struct Slide {
  // The distance from the window's first element to its last, inclusive.
  Dim extent() const { return (size - 1) * dilation + 1; }
  // How many windows fit on an axis of `length`, which includes the padding.
  Dim CountIn(const Dim& length) const { return (length - extent() + stride) / stride; }

  Dim size;
  Dim stride = 1, dilation = 1;
  Dim before = 0, after = 0;
};

// From the attributes above, each of which has one entry for all the axes, or one for each.
absl::StatusOr<std::vector<Slide>> SlidesOf(Lowering& op, absl::Span<const Dim> sizes,
                                            bool strides_by_size = false);

absl::Status RequireValid(Lowering& op, const Slide& slide);
// Requires that the padding is not negative, and that a window fits in the padded axis.
absl::Status RequireRoom(Lowering& op, const Slide& slide, const Dim& length);

inline Dim AtLeastOne(const Dim& size) { return MaxOf(size, 1); }

// How an axis goes on without end when it wraps or is mirrored. If it is mirrored, a position p of
// the period that is beyond the axis shows the element `mirror - p`.
struct Repetition {
  Repetition(const Dim& size, PadMode mode)
      : skipped(mode == PadMode::kReflect ? 1 : 0),
        period(AtLeastOne(mode == PadMode::kWrap ? size : (size - skipped) * 2)),
        mirror(size * 2 - 1 - skipped) {}

  int skipped;  // 1 if the mirror image leaves out the element at the edge.
  Dim period, mirror;
};

// Only the constant mode uses `value`, and only it can pad an empty axis.
Expr WithPadding(Expr x, int axis, const Dim& before, const Dim& after, Expr value,
                 PadMode mode = PadMode::kConstant);

// The convolution of [batch, channels, ...] by weights that fit it, in one group.
Expr EmitConv(Expr x, Expr weights, std::vector<Slide> slides);

// Whether the padding before each axis is a number, as a kernel needs it to be.
bool HaveFixedMargins(absl::Span<const Slide> slides);
// Gives a composite the lists `stride`, `dilation` and `before`.
void AddSlideAttributes(absl::Span<const Slide> slides, prim::Composite& composite);

// Those of the attributes that are not empty.
std::vector<Attr> SlideAttrs(const std::vector<int64_t>& stride,
                             const std::vector<int64_t>& dilation, const Shape& before,
                             const Shape& after);

}  // namespace stillgraph::internal
