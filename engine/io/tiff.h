// Reading TIFF.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

bool IsTiff(std::string_view bytes);

// The one full-size image, upright: [H,W] for grey, and otherwise [H,W,C]. The dtype is the
// narrowest that holds the stored values. Fewer than 8 bits give u8 from 0 to 255, and a palette
// RGB.
absl::StatusOr<Tensor> DecodeTiff(std::string_view bytes);

}  // namespace stillgraph::internal
