// The orientation tag of TIFF, which JPEG has in its EXIF segment.
#pragma once

#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"

namespace stillgraph::internal {

// Turns or mirrors an image as a tag from 2 to 8 says.
inline absl::StatusOr<Tensor> Upright(const Tensor& image, int orientation) {
  if (orientation <= 1) return image;
  Sizes sizes = image.sizes(), strides = image.strides();
  if (orientation >= 5) {
    std::swap(sizes[0], sizes[1]);
    std::swap(strides[0], strides[1]);
  }
  const bool reversed[] = {orientation % 4 == 3 || orientation % 4 == 0,
                           orientation % 4 == 2 || orientation % 4 == 3};
  int64_t offset = 0;
  for (const int axis : {0, 1}) {
    if (!reversed[axis]) continue;
    offset += (sizes[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  SG_ASSIGN_OR_RETURN(const Tensor view, ViewOf(image, offset, sizes, strides));
  return view.Copy();
}

}  // namespace stillgraph::internal
