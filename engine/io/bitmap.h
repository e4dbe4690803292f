// Reading the uncompressed formats: BMP, PGM and PPM.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

inline constexpr std::string_view kBmpMagic = "BM";

// u8: [H,W] for a grey palette, RGBA if the file declares alpha, and otherwise RGB.
absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes);

// Whether it begins as a file of the Netpbm family does, and is no table with a column such as
// "P5".
bool IsNetpbm(std::string_view bytes);

// The stored values of a PGM as [H,W], or of a PPM as [H,W,3]. They are u16 if the header allows
// any above 255, and otherwise u8.
absl::StatusOr<Tensor> DecodeNetpbm(std::string_view bytes);

}  // namespace stillgraph::internal
