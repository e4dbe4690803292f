// What the image decoders refuse before they allocate.
#pragma once

#include <cstdint>

#include "stillgraph/engine/core/status.h"

namespace stillgraph::internal {

inline absl::Status CheckPixelCount(int64_t height, int64_t width) {
  constexpr int64_t kMostPixels = int64_t{1} << 29;
  if (height * width <= kMostPixels) return absl::OkStatus();
  return Invalid("the image claims ", width, " by ", height, " pixels; the limit is ", kMostPixels);
}

}  // namespace stillgraph::internal
