// Filters that take the smallest, the largest or the middle pixel of each window, with OpenCV's
// meaning. Images are as in filters.h, and may be bool too. NaN propagates.
#pragma once

#include <cstdint>
#include <vector>

#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/ops/pieces.h"

namespace stillgraph {

enum class ElementShape { kRectangle, kCross, kEllipse };

// The structuring element is either `element`, or `shape` at `size`.
struct MorphologyOptions {
  std::vector<int64_t> size{};  // By default, 3.
  ElementShape shape = ElementShape::kRectangle;
  Operand element =
      std::nullopt;               // A fixed [height,width], which is not zero where it has a pixel.
  std::vector<int64_t> anchor{};  // By default, its middle.
  PadMode border = PadMode::kConstant;
  Operand value = std::nullopt;  // By default, one that changes no result.
};

// The smallest pixel under the element, and the largest.
Value Erode(const Operand& image, const MorphologyOptions& options = {});
Value Dilate(const Operand& image, const MorphologyOptions& options = {});

struct MedianOptions {
  PadMode border = PadMode::kEdge;
  Operand value = std::nullopt;
};

// The median of each square of `size`, which is 1, 3, 5 or 7.
Value MedianBlur(const Operand& image, int64_t size, const MedianOptions& options = {});

}  // namespace stillgraph
