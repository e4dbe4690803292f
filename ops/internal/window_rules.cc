#include "stillgraph/ops/internal/window_rules.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {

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

Expr WithPadding(Expr x, int axis, const Dim& before, const Dim& after, Expr value) {
  const auto margin = [&](const Dim& width) {
    Shape shape = x.shape();
    shape[axis] = width;
    return value.BroadcastTo(shape);
  };
  std::vector<Expr> pieces;
  if (before != 0) pieces.push_back(margin(before));
  pieces.push_back(x);
  if (after != 0) pieces.push_back(margin(after));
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
