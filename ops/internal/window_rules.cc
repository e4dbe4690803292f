#include "stillgraph/ops/internal/window_rules.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/internal/index_rules.h"

namespace stillgraph::internal {
namespace {

std::vector<Expr> MarginOf(Expr x, int axis, const Dim& width, bool after, Expr value,
                           PadMode mode) {
  const Dim size = x.shape()[axis];
  Shape shape = x.shape();
  shape[axis] = width;
  if (width == 0) return {};
  if (mode == PadMode::kConstant) return {value.BroadcastTo(shape)};
  if (mode == PadMode::kEdge) return {x.Slice(axis, after ? size - 1 : 0, 1).BroadcastTo(shape)};

  const auto [skipped, period, last] = Repetition(size, mode);
  // Unlike a gather, views show the planner that a mirror image needs only the rows near its edge.
  constexpr int64_t kMaxViews = 64;
  if (mode != PadMode::kWrap && (size - width - skipped).size() >= 0 && size.size())
    return {x.Slice(axis, after ? size - 1 - skipped : width - 1 + skipped, width, -1)};
  if (mode != PadMode::kWrap && width.size().value_or(INT64_MAX) <= kMaxViews) {
    std::vector<Expr> pieces;
    for (int64_t i = 0; i < width.size(); ++i) {
      const Dim distance = skipped + (after ? i : width - 1 - i);
      const Dim phase = distance - distance / period * period, inward = MinOf(phase, last - phase);
      pieces.push_back(x.Slice(axis, after ? size - 1 - inward : inward, 1));
    }
    return pieces;
  }
  const auto number = [&](const Dim& dim) { return x.emitter->FromDims({dim}, {}); };
  const Expr position = x.emitter->Iota(width) + number(after ? size : 0 - width);
  const Expr phase =
      position - Map(MapFn::kFloorDivide, {position, number(period)}) * number(period);
  return {Take(x, Select(phase < number(size), phase, number(last) - phase), axis)};
}

}  // namespace

absl::StatusOr<std::vector<Slide>> SlidesOf(Lowering& op, absl::Span<const Dim> sizes,
                                            bool strides_by_size) {
  std::vector<Slide> slides;
  for (const Dim& size : sizes) slides.push_back({size, strides_by_size ? size : 1});
  for (const auto& [name, field] : {std::pair("stride", &Slide::stride),
                                    {"dilation", &Slide::dilation},
                                    {"before", &Slide::before},
                                    {"after", &Slide::after}}) {
    const Shape given = op.sizes(name).value_or(Shape());
    if (given.empty()) continue;
    if (given.size() != 1 && given.size() != slides.size()) {
      return Invalid(name, " has ", Counted(given.size(), "number"), ", but the window has rank ",
                     slides.size());
    }
    for (size_t i = 0; i < slides.size(); ++i) slides[i].*field = given[given.size() == 1 ? 0 : i];
  }
  for (const Slide& slide : slides) SG_RETURN_IF_ERROR(RequireValid(op, slide));
  return slides;
}

absl::Status RequireValid(Lowering& op, const Slide& slide) {
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, slide.size, "a window cannot be empty"));
  // A stride or a dilation is limited, so that its product with a tensor's own stride does not
  // overflow.
  constexpr int64_t kLongest = 1 << 24;
  for (const Dim& step : {slide.stride, slide.dilation}) {
    if (step.size() >= 1 && step.size() <= kLongest) continue;
    return Invalid("a stride or a dilation must be from 1 to 2^24, not ", step);
  }
  return absl::OkStatus();
}

absl::Status RequireRoom(Lowering& op, const Slide& slide, const Dim& length) {
  for (const Dim& margin : {slide.before, slide.after}) {
    SG_RETURN_IF_ERROR(op.Require(0, Guard::kAtMost, margin, "a margin cannot be negative"));
  }
  return op.Require(slide.extent(), Guard::kAtMost, slide.before + length + slide.after,
                    absl::StrCat("a window that spans ", slide.extent(),
                                 " does not fit its axis, with the margins"));
}

Expr WithPadding(Expr x, int axis, const Dim& before, const Dim& after, Expr value, PadMode mode) {
  std::vector<Expr> pieces = MarginOf(x, axis, before, /*after=*/false, value, mode);
  pieces.push_back(x);
  for (const Expr piece : MarginOf(x, axis, after, /*after=*/true, value, mode))
    pieces.push_back(piece);
  return Concat(pieces, axis);
}

bool HaveFixedMargins(absl::Span<const Slide> slides) {
  return std::ranges::all_of(slides, [](const Slide& slide) { return !!slide.before.size(); });
}

void AddSlideAttributes(absl::Span<const Slide> slides, prim::Composite& composite) {
  for (const auto& [name, field] : {std::pair("stride", &Slide::stride),
                                    {"dilation", &Slide::dilation},
                                    {"before", &Slide::before}}) {
    Sizes numbers;
    for (const Slide& slide : slides) numbers.push_back(*(slide.*field).size());
    composite.attributes.push_back({name, numbers});
  }
}

std::vector<Attr> SlideAttrs(const std::vector<int64_t>& stride,
                             const std::vector<int64_t>& dilation, const Shape& before,
                             const Shape& after) {
  std::vector<Attr> attrs;
  if (!stride.empty()) attrs.push_back({"stride", stride});
  if (!dilation.empty()) attrs.push_back({"dilation", dilation});
  if (!before.empty()) attrs.push_back(SizesAttr("before", before));
  if (!after.empty()) attrs.push_back(SizesAttr("after", after));
  return attrs;
}

}  // namespace stillgraph::internal
