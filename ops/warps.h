// Images that are sampled at other places, with OpenCV's meaning. Images are as in filters.h. x
// counts columns and y rows, from the centre of the first pixel.
#pragma once

#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/ops/pieces.h"
#include "stillgraph/ops/resize.h"

namespace stillgraph {

struct RemapOptions {
  Filter filter = Filter::kLinear;  // A bool image needs kNearest.
  PadMode border = PadMode::kConstant;
  Operand value = std::nullopt;  // One, or one for each channel. By default, 0.
};

// The image at the places that the floats x and y give. They broadcast to [height,width].
Value Remap(const Operand& image, const Operand& x, const Operand& y,
            const RemapOptions& options = {});

struct WarpOptions {
  Shape size;            // The height and the width of the result; by default, the image's.
  bool inverse = false;  // Whether the matrix leads from the result to the image.
  Filter filter = Filter::kLinear;
  PadMode border = PadMode::kConstant;
  Operand value = std::nullopt;
};

// Moves the pixel at (x, y) to `matrix` [2,3] times (x, y, 1).
Value WarpAffine(const Operand& image, const Operand& matrix, const WarpOptions& options = {});

// The part of a height and width `size` whose first pixel is at the integers `top` and `left`. It
// must lie within the image. Their axes come before its height, so they can give many parts.
Value Crop(const Operand& image, const Operand& top, const Operand& left, const Shape& size);

}  // namespace stillgraph
