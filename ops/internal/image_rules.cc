#include "stillgraph/ops/internal/image_rules.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/window_rules.h"

namespace stillgraph::internal {

using enum DType;

absl::Status RequireLayout(Lowering& op, const Layouts& layouts, std::string_view advice) {
  const Expr image = op.input(0);
  const std::string rule = absl::StrCat("an image must be ", layouts.names, advice);
  if (image.rank() < layouts.min_rank || image.rank() > layouts.max_rank) return Invalid(rule);
  if (image.rank() > 2)
    SG_RETURN_IF_ERROR(
        op.Require(image.shape().back(), Guard::kAtMost, layouts.max_channels, rule));
  for (const Dim& dim : image.shape()) {
    SG_RETURN_IF_ERROR(
        op.Require(1, Guard::kAtMost, dim, absl::StrCat("an image must not be empty", advice)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Expr> ImageOf(Lowering& op, bool may_be_mask) {
  const DType dtype = op.input(0).dtype();
  if (dtype != kU8 && dtype != kU16 && dtype != kI16 && dtype != kF16 && dtype != kF32 &&
      !(may_be_mask && dtype == kBool)) {
    return Invalid("an image must be ", may_be_mask ? "bool, " : "",
                   "u8, u16, i16, f16 or f32; convert it with Cast");
  }
  SG_RETURN_IF_ERROR(RequireLayout(op, kAnyImage));
  return op.input(0);
}

Expr AsBatch(Expr image) {
  Shape shape = image.shape();
  if (shape.size() < 4) shape.insert(shape.begin(), 1);
  shape.resize(4, 1);
  return image.Reshape(shape);
}

Shape Resized(Expr image, const Dim& height, const Dim& width) {
  Shape shape = image.shape();
  shape[HeightAxis(image)] = height;
  shape[HeightAxis(image) + 1] = width;
  return shape;
}

Expr AsPixels(Expr x, DType dtype) {
  if (IsFloat(x.dtype()) && IsInteger(dtype)) return Map(MapFn::kRoundEven, {x}).Cast(dtype);
  return CastClampingIntegers(x, dtype);
}

absl::StatusOr<Border> BorderOf(Lowering& op, const Scalar& usual) {
  const OpDef& def = *op.node().op;
  const AttrDef& own = *std::ranges::find(def.attrs, "border", &AttrDef::name);
  constexpr AttrDef kModes = BorderAttr(PadMode::kConstant);
  const std::string_view name = own.choices.begin()[op.choice<int>("border")];
  const Expr image = op.input(0);
  Border border{
      static_cast<PadMode>(std::ranges::find(kModes.choices, name) - kModes.choices.begin())};
  const int input = static_cast<int>(def.inputs.size()) - 1;
  if (!op.has_input(input)) return Border{border.mode, image.Like(usual)};
  if (border.mode != PadMode::kConstant) return Invalid("value goes only with border \"constant\"");
  SG_RETURN_IF_ERROR(RequireOneDType(op, {0, input}));
  SG_ASSIGN_OR_RETURN(border.value, InputInto(op, input, image.dtype()));
  if (border.value.rank() == 0) return border;
  const std::string rule = "value must have rank 0, or an element for each channel";
  if (border.value.rank() > 1 || image.rank() == 2) return Invalid(rule);
  SG_RETURN_IF_ERROR(
      op.Require(border.value.shape()[0], Guard::kEqual, image.shape().back(), rule));
  return border;
}

Expr WithBorder(Expr image, const Border& border, const Sizes& before, const Sizes& after) {
  for (const int side : {1, 0}) {
    image = WithPadding(image, HeightAxis(image) + side, before[side], after[side], border.value,
                        border.mode);
  }
  return image;
}

absl::StatusOr<Shape> SidesOf(Lowering& op, std::string_view name) {
  Shape sides = op.sizes(name).value_or(Shape());
  if (sides.size() == 1) sides.push_back(Dim(sides[0]));
  if (sides.size() > 2) return Invalid(name, " must have one entry, or two: down and across");
  return sides;
}

absl::StatusOr<Window> WindowOf(Lowering& op, const Shape& size) {
  if (size.size() != 2) return Invalid("a window must have a height and a width");
  SG_ASSIGN_OR_RETURN(const Shape anchor, SidesOf(op, "anchor"));
  Window window;
  for (const int side : {0, 1}) {
    const int64_t length = size[side].size().value_or(0);
    if (length < 1 || length > kMaxWindowSide)
      return Invalid("each side of a window must be a number from 1 to ", kMaxWindowSide, ", not ",
                     size[side]);
    window.size.push_back(length);
    window.anchor.push_back(anchor.empty() ? length / 2 : *anchor[side].size());
    if (window.anchor[side] < 0 || window.anchor[side] >= length)
      return Invalid("anchor must be a row and a column of the window");
  }
  return window;
}

Expr WithBorder(Expr image, const Border& border, const Window& window) {
  const auto& [size, anchor] = window;
  return WithBorder(image, border, anchor, {size[0] - 1 - anchor[0], size[1] - 1 - anchor[1]});
}

void AddList(std::string name, const std::vector<int64_t>& list, std::vector<Attr>& attrs) {
  if (!list.empty()) attrs.push_back({std::move(name), list});
}

}  // namespace stillgraph::internal
