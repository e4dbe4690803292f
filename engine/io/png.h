// Reading PNG.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

inline constexpr std::string_view kPngMagic = "\x89PNG";

// The stored values, with no gamma or colour correction: [H,W] for grey, and otherwise [H,W,C].
// A palette gives RGB, or RGBA if it has transparency. 16 bits give u16, and fewer u8.
absl::StatusOr<Tensor> DecodePng(std::string_view bytes);

}  // namespace stillgraph::internal
