// Reading JPEG.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

inline constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";

// u8[H,W] for grey, and RGB u8[H,W,3] for all else, turned upright as the EXIF orientation says.
absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes);

}  // namespace stillgraph::internal
