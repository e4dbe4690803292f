// What the ops on images share: their layouts, borders and dtypes.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/internal/lowering.h"
#include "stillgraph/ops/pieces.h"

namespace stillgraph::internal {

struct Layouts {
  int min_rank, max_rank, max_channels;
  std::string_view names;
};

inline constexpr Layouts kWithChannels{3, 4, 4, "[H,W,C] or [N,H,W,C], with 1 to 4 channels last"};
inline constexpr Layouts kAnyImage{2, 4, 4,
                                   "[H,W], [H,W,C] or [N,H,W,C], with 1 to 4 channels last"};
inline constexpr Layouts kOneChannel{2, 3, 1, "[H,W] or [H,W,1]"};

// Requires that the first input has one of the layouts and is not empty. An error ends in `advice`.
absl::Status RequireLayout(Lowering& op, const Layouts& layouts, std::string_view advice = "");

// The first input, which is u8, u16, i16, f16, f32 or, if `may_be_mask`, bool.
absl::StatusOr<Expr> ImageOf(Lowering& op, bool may_be_mask = false);

inline int HeightAxis(Expr image) { return image.rank() == 4 ? 1 : 0; }
inline Dim HeightOf(Expr image) { return image.shape()[HeightAxis(image)]; }
inline Dim WidthOf(Expr image) { return image.shape()[HeightAxis(image) + 1]; }
// The image as [N,H,W,C].
Expr AsBatch(Expr image);
// The image's shape with another height and width.
Shape Resized(Expr image, const Dim& height, const Dim& width);

// Converts as OpenCV does: an integer result is rounded to the nearest, and saturates.
Expr AsPixels(Expr x, DType dtype);

// Each op's attribute "border" has the modes of Pad, with its own default first.
constexpr AttrDef BorderAttr(PadMode usual) {
  constexpr std::string_view kNames[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
  const int first = static_cast<int>(usual);
  const auto name = [&](int i) { return kNames[i <= first ? i - 1 : i]; };
  return {"border", AttrKind::kString, false, {kNames[first], name(1), name(2), name(3), name(4)}};
}
inline Attr BorderChoice(PadMode mode) { return ChoiceAttr(BorderAttr(PadMode::kConstant), mode); }

// What lies beyond the edges of an image.
struct Border {
  PadMode mode;
  Expr value;  // Of rank 0, or with an element for each channel.
};

// From that attribute, and the op's last input, `value`. Without it the value is `usual`.
absl::StatusOr<Border> BorderOf(Lowering& op, const Scalar& usual = 0);

// `before` and `after` each have a number of rows and one of columns.
Expr WithBorder(Expr image, const Border& border, const Sizes& before, const Sizes& after);

// A height and a width from the attribute `name`, where one size may stand for both. Empty if the
// attribute is absent.
absl::StatusOr<Shape> SidesOf(Lowering& op, std::string_view name);

inline constexpr int64_t kMaxWindowSide = 1023;

// A filter's window. The anchor is the place in it of the pixel that it gives a result for.
struct Window {
  Sizes size, anchor;
};

// Checks a height and a width, and takes the anchor from the attribute, or else the middle.
absl::StatusOr<Window> WindowOf(Lowering& op, const Shape& size);
// The image with the border that the window reaches into.
Expr WithBorder(Expr image, const Border& border, const Window& window);

// Appends the attribute, unless the list is empty.
void AddList(std::string name, const std::vector<int64_t>& list, std::vector<Attr>& attrs);

}  // namespace stillgraph::internal
